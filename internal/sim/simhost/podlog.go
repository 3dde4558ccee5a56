package simhost

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"
)

// RAS records, as Spyre's runtime writes them after its own prefix.
const (
	RASHardware = `{"action":"reset","category":"hardware","code":"0xf40a","name":"RAS::CBRB::ResponseTimeout","severity":"ERROR"}`
	RASSoftware = `{"action":"information","category":"software","code":"0x1d8c",` +
		`"name":"RAS::VFMSG::UnsupportedMessageType","severity":"ERROR"}`
	// RASFatalSoftware is a software record that ends its program, which RASSoftware does not.
	RASFatalSoftware = `{"action":"abort","category":"software","code":"0x161e",` +
		`"name":"RAS::SCHEDULER::BufferNotAligned","severity":"ERROR"}`
)

// LogRAS writes a record, such as RASHardware, to the log of the pod that StartWorkload started on a card.
func (h *SpyreHost) LogRAS(card int, record string) error {
	return h.LogPod(card,
		fmt.Sprintf("ERRR %s [    ras_base.hpp:  74] %s", time.Now().Format("02.01.2006 15:04:05.000000"), record))
}

// LogPod appends lines to that pod's standard error. Its log stays after StopWorkload.
func (h *SpyreHost) LogPod(card int, lines ...string) error {
	logs, _ := filepath.Glob(fmt.Sprint(h.Root, "/var/log/pods/serving_model-", card, "_*/main/0.log"))
	if len(logs) == 0 {
		return fmt.Errorf("no workload has run on card %d of %s", card, h.Name)
	}
	var text strings.Builder
	for _, line := range lines {
		fmt.Fprintln(&text, time.Now().UTC().Format(time.RFC3339Nano), "stderr F", line)
	}
	f := &files{root: h.Root}
	f.append(strings.TrimPrefix(logs[len(logs)-1], filepath.Clean(h.Root)), text.String())
	return f.err
}
