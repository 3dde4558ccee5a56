package aiusmi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

// process is one run of aiu-smi, on one set of files.
type process struct {
	files []*metricsFile
	stop  context.CancelFunc
	now   func() time.Time

	mu          sync.Mutex
	parser      parser
	rows        map[string]*latestRow
	lastRowAt   time.Time // or the start, if there was no row yet
	lines       int
	lastMessage string // the last line that was neither a row nor a header
	err         error  // why it ended
}

type latestRow struct {
	row
	at time.Time
	// steady says that the previous row had data too. The first row with data is not used,
	// since it is an average that includes the zeros before it.
	steady bool
}

// run runs the process, and returns when it has ended.
func (p *process) run(ctx context.Context, program string) {
	err := cmp.Or(p.execute(ctx, program), errors.New("exit status 0"))
	p.mu.Lock()
	defer p.mu.Unlock()
	// The error is not wrapped, since a missing program would then count as an absent source instead of a failure.
	p.err = errors.New(strings.TrimSuffix(fmt.Sprintf("aiu-smi ended: %v; %s", err, p.lastMessage), "; "))
}

func (p *process) execute(ctx context.Context, program string) error {
	cmd := command(ctx, program, "--csv", "--metric-groups", "A")
	if p.files[0].Virtual {
		// With a pid file, aiu-smi samples ten times as often, and asks the workload to.
		// A path that cannot be made keeps it at once a second, and writes nothing to the host.
		cmd.Args = append(cmd.Args, "--pid-file-path", os.DevNull+"/none")
		cmd.Env = append(cmd.Env, "FLEX_DEVICE=VF")
	}
	dir, err := os.MkdirTemp("", "fleet-aiu-smi-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	defer func() {
		for _, file := range cmd.ExtraFiles {
			file.Close()
		}
	}()
	if err := passFiles(cmd, dir, p.files); err != nil {
		return err
	}
	output := &lineWriter{onLine: p.handleLine}
	cmd.Stdout, cmd.Stderr = output, output
	return runUnprivileged(cmd)
}

func (p *process) handleLine(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	parsed, ok := p.parser.parseLine(line)
	if !ok {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' && !strings.HasPrefix(line, "ID,") {
			p.lastMessage = line
		}
		return
	}
	before := p.rows[parsed.address]
	p.lastRowAt = p.now()
	p.rows[parsed.address] = &latestRow{parsed, p.lastRowAt, before != nil && before.hasData()}
	p.lines++
}

func (p *process) failure() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err == nil && p.now().Sub(p.lastRowAt) > maxSilence {
		var causes strings.Builder
		for _, cause := range []string{p.parser.missingHeader(), p.lastMessage} {
			if cause != "" {
				fmt.Fprintf(&causes, " (%s)", cause)
			}
		}
		return fmt.Errorf("aiu-smi printed no row for %s%s, and is restarted: %w",
			maxSilence, &causes, context.DeadlineExceeded)
	}
	return p.err
}

func (p *process) recent() (rows []row, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.rows {
		if p.now().Sub(l.at) <= maxRowAge && (l.steady || !l.hasData()) {
			rows = append(rows, l.row)
		}
	}
	switch {
	case p.lines < 2*len(p.files):
		return rows, ErrStarting
	case p.now().Sub(p.lastRowAt) > maxRowAge:
		return nil, fmt.Errorf("aiu-smi has stopped printing: %w", context.DeadlineExceeded)
	default:
		return rows, nil
	}
}
