package creds

import (
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A token is <serial>.<expiry>.<the CA's signature>. So aggregators need no list of tokens, and revoking a
// certificate also revokes the token with its serial.

// tokenDomain keeps a token's signature from passing for anything else that the CA signs.
const tokenDomain = "fleetmon viewer token 1\n"

// NewToken makes the HTTP password that goes with a credential.
func NewToken(ca crypto.Signer, id Identity) (string, error) {
	claim := fmt.Sprintf("%s.%d", id.Serial, id.Expires.Unix())
	digest := sha256.Sum256([]byte(tokenDomain + claim))
	signature, err := ca.Sign(rand.Reader, digest[:], crypto.SHA256)
	return claim + "." + base64.RawURLEncoding.EncodeToString(signature), err
}

// CheckToken returns an error if a token is forged, expired or revoked.
func (d *Dir) CheckToken(token string) error {
	const wrong = refusal("that is not a token of this fleet")
	parts := strings.Split(strings.TrimSpace(token), ".")
	if len(parts) != 3 {
		return wrong
	}
	s := d.current.Load()
	expiry, badExpiry := strconv.ParseInt(parts[1], 10, 64)
	signature, badSignature := base64.RawURLEncoding.DecodeString(parts[2])
	if badExpiry != nil || badSignature != nil ||
		s.ca.CheckSignature(x509.ECDSAWithSHA256, []byte(tokenDomain+parts[0]+"."+parts[1]), signature) != nil {
		return wrong
	}
	return s.checkValid(
		Identity{
			Name:    "of this token",
			Serial:  parts[0],
			Expires: time.Unix(expiry, 0),
			issuer:  string(s.ca.SubjectKeyId),
		},
	)
}
