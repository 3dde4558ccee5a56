package inventory

// The kinds of Happening. Users see them as the kinds of events.
const (
	HostJoined           = "HostJoined"
	HostRebooted         = "HostRebooted"
	HostRetired          = "HostRetired"
	SliceRetired         = "SliceRetired"
	AgentStarted         = "AgentStarted"
	AgentStopped         = "AgentStopped"
	JobStarted           = "JobStarted"
	JobEnded             = "JobEnded"
	MaintenanceAnnounced = "MaintenanceAnnounced"
)

// Happening is a change that is no fault, but may help to explain one.
type Happening struct {
	Kind  string
	Slice SliceKey
	// Host is empty if it is about the slice.
	Host string
	Text string
}

// maxHappenings bounds the list for a caller that never takes it.
const maxHappenings = 100_000

func (inv *Inventory) happen(kind string, h *Host, text string) {
	inv.note(Happening{kind, h.Slice.Key, h.Name, text})
}

func (inv *Inventory) note(h Happening) {
	if len(inv.happenings) < maxHappenings {
		inv.happenings = append(inv.happenings, h)
	}
}

// TakeHappenings returns what has happened since the last call.
func (inv *Inventory) TakeHappenings() []Happening {
	taken := inv.happenings
	inv.happenings = nil
	return taken
}
