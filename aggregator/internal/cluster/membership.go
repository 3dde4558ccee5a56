package cluster

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/cluster/replica"
	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	"github.com/fleetmon/fleetmon/internal/transport"
)

// leftRetention is how long a member that left is still listed.
const leftRetention = 24 * time.Hour

// memberTable holds the aggregators that belong to the cluster, by name. It is replicated and stored because gossip
// forgets a silent peer, and each side of a partition would then look like a whole cluster.
type memberTable map[string]memberRecord

// memberRecord is what a member publishes about itself. Its JSON is part of the stored format.
type memberRecord struct {
	Address string `json:"address"`
	Version string `json:"version"`
	Left    bool   `json:"left,omitempty"`
	// Votes says that its release takes part in the decisions on actions.
	Votes bool `json:"votes,omitempty"`
}

func loadMembers(set *replica.Set) memberTable {
	r := memberTable{}
	for _, record := range set.Table(replica.Members) {
		r.refresh(set, record.GetKey())
	}
	return r
}

// refresh reads one member from the replica again. A removed or malformed record drops the member.
func (r memberTable) refresh(set *replica.Set, name string) {
	var e memberRecord
	record := set.Get(replica.Members, name)
	err := json.Unmarshal(record.GetValue(), &e)
	if record.GetRemoved() || err != nil || plaintext.Clip(name, transport.MaxNameBytes) != name {
		delete(r, name)
		return
	}
	e.Address = plaintext.Clip(e.Address, transport.MaxNameBytes)
	e.Version = plaintext.Clip(e.Version, transport.MaxNameBytes)
	r[name] = e
}

// register drops the members whose records have expired, and keeps this member's own record current.
func (n *Node) register(now time.Time) {
	for name := range n.members {
		if n.Replica.Get(replica.Members, name) == nil {
			delete(n.members, name)
			delete(n.lastSeen, name)
		}
	}
	// Two aggregators with one name would overwrite each other's record for ever. So one gives way to a connected
	// namesake, and the interval limits the rate for those that meet only through a third aggregator.
	const registerInterval = 10 * time.Second
	hasPrecedence := func(p *peer) bool { return p.status.GetName() == n.Name && (n.leaving || p.run < n.Run) }
	if !n.peered || now.Sub(n.lastRegisteredAt) < registerInterval ||
		slices.ContainsFunc(n.connectedPeers(), hasPrecedence) {
		return
	}
	mine, retention := memberRecord{n.GossipAddress, n.Version, n.leaving, true}, replica.Retention
	if n.leaving {
		retention = leftRetention
	}
	if n.members[n.Name] != mine ||
		now.Sub(time.Unix(0, n.Replica.Get(replica.Members, n.Name).GetStamp())) > leftRetention {
		n.lastRegisteredAt = now
		n.putMember(n.Name, mine, false, now, retention)
	}
}

func (n *Node) putMember(name string, e memberRecord, removed bool, now time.Time, retention time.Duration) {
	record, err := replica.Encode(replica.Members, name, e, now, now.Add(retention))
	record.Removed = removed
	if err == nil {
		err = n.Replica.Overwrite(record)
	}
	if err != nil {
		n.Log.Error("cannot record a member", "member", name, "error", err)
	}
	n.members.refresh(n.Replica, name)
}

// connectedPeers lists the peers that answer, sorted by name.
func (n *Node) connectedPeers() (peers []*peer) {
	for _, p := range n.peers {
		if p.connected {
			peers = append(peers, p)
		}
	}
	slices.SortFunc(peers, func(a, b *peer) int {
		return cmp.Or(cmp.Compare(a.status.GetName(), b.status.GetName()), cmp.Compare(a.address, b.address))
	})
	return peers
}

// alive names this member and those that answer, in order.
func (n *Node) alive() []string {
	names := []string{n.Name}
	for _, p := range n.connectedPeers() {
		names = append(names, p.status.GetName())
	}
	slices.Sort(names)
	return names
}

// missing names the members that are expected and do not answer, in order.
func (n *Node) missing() (names []string) {
	alive := n.alive()
	for name, e := range n.members {
		if !e.Left && !slices.Contains(alive, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Addresses returns the gossip addresses of the connected peers and of the other members, and the addresses at which
// peers accept NATS routes.
func (n *Node) Addresses() (found, missing, routes []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, p := range n.peers {
		if p.connected {
			found = append(found, p.address)
		}
		// A route may work while gossip does not.
		if route := p.status.GetRouteAddress(); route != "" && !p.left {
			routes = append(routes, route)
		}
	}
	// Members that left are included, as one may come back with no --join and no data directory.
	for name, e := range n.members {
		if name != n.Name && !slices.Contains(found, e.Address) {
			missing = append(missing, e.Address)
		}
	}
	return found, missing, routes
}
