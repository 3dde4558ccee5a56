package creds

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Dir is a loaded credential directory. It is safe for concurrent use.
type Dir struct {
	files   Files
	roles   []Role
	log     *slog.Logger
	current atomic.Pointer[snapshot]

	mu sync.Mutex // serializes Refresh
	// fingerprint is that of the files at the last Refresh, and lastError is why they were unusable, if they were.
	fingerprint string
	lastError   string
}

// Load reads a directory whose credential is valid and has one of these roles, or any if
// none is given. For the empty path it returns nil. Its errors start with the flag's name.
func Load(path string, log *slog.Logger, roles ...Role) (*Dir, error) {
	if path == "" {
		return nil, nil
	}
	d := &Dir{files: Files(path), roles: roles, log: log}
	s, err := readSnapshot(d.files, roles)
	if err == nil {
		err = s.usable()
	}
	if err != nil {
		return nil, fmt.Errorf("--creds: %w", err)
	}
	d.current.Store(s)
	return d, nil
}

// Inspect says what a directory holds, if it can be read, and why Load would refuse it. revoked has the serials in
// its revocation list.
func Inspect(path string) (id Identity, revoked map[string]bool, problem error) {
	s, err := readSnapshot(Files(path), nil)
	if err != nil {
		return id, nil, err
	}
	return s.self, s.revoked, s.usable()
}

// Self is the directory's own credential.
func (d *Dir) Self() Identity { return d.current.Load().self }

// CAExpires returns when the CA expires, and with it every credential of the fleet.
func (d *Dir) CAExpires() time.Time { return d.current.Load().ca.NotAfter }

// GossipKeys returns an aggregator's keys, of which the first encrypts. A nil Dir has none.
func (d *Dir) GossipKeys() (keys [][]byte) {
	if d != nil {
		for _, key := range d.current.Load().gossip {
			keys = append(keys, bytes.Clone(key))
		}
	}
	return keys
}

// CheckValid returns an error if a credential that passed a handshake has since expired, been revoked, or lost its
// CA.
func (d *Dir) CheckValid(id Identity) error { return d.current.Load().checkValid(id) }

// Watch keeps the directory current, and warns daily of a near expiry, until ctx ends. For a
// nil Dir it returns at once. It polls, which also sees swapped links and network file systems.
func (d *Dir) Watch(ctx context.Context) {
	if d == nil {
		return
	}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for warned := (time.Time{}); ; {
		if self := d.Self(); ExpiresSoon(self.Expires) && time.Since(warned) > 24*time.Hour {
			warned = time.Now()
			d.log.Warn("the credential needs renewing with fleetctl creds issue",
				"creds", d.files, "expires", Date(self.Expires))
		}
		select {
		case <-ticker.C:
			d.Refresh()
		case <-ctx.Done():
			return
		}
	}
}

// Refresh reads the files again if they changed. While they are broken, the old set stays in use.
func (d *Dir) Refresh() {
	d.mu.Lock()
	defer d.mu.Unlock()
	fingerprint := d.files.fingerprint()
	if fingerprint == d.fingerprint && d.lastError == "" {
		return
	}
	d.fingerprint = fingerprint
	old := d.current.Load()
	next, err := readSnapshot(d.files, d.roles)
	if err == nil && next.self.Serial != old.self.Serial {
		err = next.usable()
	}
	if err != nil {
		if err.Error() != d.lastError {
			d.log.Warn("kept the old credential, as the files in --creds are not usable", "error", err)
		}
		d.lastError = err.Error()
		next = new(*old)
		// Load the revocation list anyway. A revocation must not wait for another file to be fixed.
		next.revoked, _ = d.files.Revoked(old.ca)
	} else {
		d.lastError = ""
	}
	// Revocations only accumulate, so that an old copy of the list cannot undo one.
	revoked := map[string]bool{}
	maps.Copy(revoked, old.revoked)
	maps.Copy(revoked, next.revoked)
	next.revoked = revoked
	d.current.Store(next)
	d.logChanges(old, next)
}

func (d *Dir) logChanges(old, next *snapshot) {
	if next.self.Serial != old.self.Serial {
		d.log.Info("loaded a renewed credential",
			"name", next.self.Name, "serial", next.self.Serial, "expires", Date(next.self.Expires))
	}
	if len(next.revoked) != len(old.revoked) {
		d.log.Info("loaded a new revocation list", "revoked", len(next.revoked))
	}
	if next.revoked[next.self.Serial] && !old.revoked[next.self.Serial] {
		d.log.Error("this program's own credential has been revoked", "name", next.self.Name)
	}
	if !slices.EqualFunc(next.gossip, old.gossip, bytes.Equal) {
		d.log.Info("loaded new gossip keys", "keys", len(next.gossip))
	}
}
