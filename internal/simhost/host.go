package simhost

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"

	"google.golang.org/grpc"

	"github.com/fleetmon/fleetmon/internal/grid"
	"github.com/fleetmon/fleetmon/internal/heldport"
)

// Host is one simulated host. Its fields are the truth that tests compare with,
// and may be changed until a job starts. Its methods are safe for concurrent use.
type Host struct {
	Name       string
	Worker     int
	InstanceID string
	Chips      []Chip

	// These three are what an agent is pointed at.
	Root        string
	MetadataURL string
	LibtpuAddr  string

	slice    *Slice
	port     heldport.Port
	metadata *http.Server
	serving  sync.WaitGroup // the runtime

	mu           sync.Mutex
	runtime      *grpc.Server // nil without a job
	jobs         int
	offBus       map[int]bool // by chip
	dropped      map[point]bool
	fault        RuntimeFault
	metadataDown bool
}

// Chip is one simulated chip.
type Chip struct {
	// Address is that of function 0.
	Address   string
	Coord     grid.Vector
	DeviceIDs []int
}

func (h *Host) start() (err error) {
	h.InstanceID = fmt.Sprint(rand.Uint64())
	h.offBus, h.dropped = map[int]bool{}, map[point]bool{}
	if err := h.writeTree(); err != nil {
		return err
	}
	if h.port, err = heldport.New(); err != nil {
		return err
	}
	h.LibtpuAddr = h.port.Addr
	return h.serveMetadata()
}

func (h *Host) close() {
	h.stopRuntime()
	if h.metadata != nil {
		_ = h.metadata.Close()
	}
	if h.port.Addr != "" {
		h.port.Release()
		h.port = heldport.Port{}
	}
}
