package creds

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// ClientTLS returns the configuration for dialling an aggregator, at any address. Like the other configurations
// here, it uses the current credentials at each handshake.
func (d *Dir) ClientTLS() *tls.Config {
	return &tls.Config{
		MinVersion:           tls.VersionTLS13,
		ServerName:           ServerName,
		GetClientCertificate: d.ClientCertificate,
		// VerifyConnection does all the verifying, because RootCAs could not follow changes to the files.
		InsecureSkipVerify: true,
		VerifyConnection:   func(state tls.ConnectionState) error { return d.verifyAggregator(state.PeerCertificates) },
	}
}

// ClientCertificate is for tls.Config.GetClientCertificate.
func (d *Dir) ClientCertificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	s := d.current.Load()
	return s.pair, s.usable() // fail here with the reason, as the server could only send a bare alert
}

func (d *Dir) verifyAggregator(chain []*x509.Certificate) error {
	s := d.current.Load()
	if len(chain) == 0 || chain[0].CheckSignatureFrom(s.ca) != nil {
		return refusal("the other end's certificate is from another CA than the one in --creds")
	}
	id, err := IdentityOf(chain[0])
	switch {
	case err != nil:
		return err
	case id.Role != Aggregator:
		return refusal(fmt.Sprintf("the other end has the credential %s, whose role is %s and not aggregator",
			id.Name, id.Role))
	}
	err = s.checkValid(id)
	if err == nil {
		_, err = chain[0].Verify(x509.VerifyOptions{Roots: s.roots, DNSName: ServerName})
	}
	if err != nil {
		return refusal("the aggregator's own certificate is not valid: " + err.Error())
	}
	return nil
}

// ServerTLS returns a configuration that requires an unexpired certificate of the fleet. The server must then call
// Peer to check for revocation, which lets it tell a revoked client why it is refused.
func (d *Dir) ServerTLS(protocols ...string) *tls.Config {
	return perHandshake(func() *tls.Config { return d.server(tls.RequireAndVerifyClientCert, protocols) })
}

// WebTLS returns a server configuration that asks for no client certificate.
func (d *Dir) WebTLS() *tls.Config {
	return perHandshake(func() *tls.Config { return d.server(tls.NoClientCert, nil) })
}

// RouteTLS returns a configuration for both ends of a connection between aggregators. It calls passed with the
// certificate of each peer that it accepts.
func (d *Dir) RouteTLS(passed func(*x509.Certificate)) *tls.Config {
	config := d.ClientTLS()
	config.VerifyConnection = func(state tls.ConnectionState) error {
		err := d.verifyAggregator(state.PeerCertificates)
		if err == nil {
			passed(state.PeerCertificates[0])
		}
		return err
	}
	config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		server := d.server(tls.RequireAndVerifyClientCert, nil)
		server.VerifyConnection = config.VerifyConnection
		return server, nil
	}
	return config
}

func perHandshake(config func() *tls.Config) *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return config(), nil },
	}
}

func (d *Dir) server(auth tls.ClientAuthType, protocols []string) *tls.Config {
	s := d.current.Load()
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{*s.pair}, NextProtos: protocols,
		ClientAuth: auth, ClientCAs: s.roots, SessionTicketsDisabled: true,
	}
}

// Peer returns who is at the other end of a connection that ServerTLS accepted, and an error if that credential is
// no longer valid.
func (d *Dir) Peer(state *tls.ConnectionState) (Identity, error) {
	if state == nil || !state.HandshakeComplete || len(state.VerifiedChains) == 0 {
		return Identity{}, errors.New("no certificate was shown")
	}
	id, err := IdentityOf(state.VerifiedChains[0][0])
	if err != nil {
		return id, err
	}
	return id, d.CheckValid(id)
}
