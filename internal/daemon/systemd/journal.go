package systemd

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"

	"github.com/coreos/go-systemd/v22/journal"
)

// OwnsStderr says whether standard error leads to the journal. A child of a service
// inherits the variable that says so, but may write elsewhere.
func OwnsStderr() bool {
	owns, _ := journal.StderrIsJournalStream() // an error means that it does not
	return owns
}

// JournalHandler returns a handler, made by format, that writes lines for the journal. It leaves out
// the time, which the journal adds, and starts each line with its priority, which the journal removes.
func JournalHandler(
	out io.Writer, level slog.Leveler, format func(io.Writer, *slog.HandlerOptions) slog.Handler,
) slog.Handler {
	lines := &prefixer{out: out}
	return prioritized{lines: lines, Handler: format(lines, &slog.HandlerOptions{
		Level: level,
		ReplaceAttr: func(groups []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey && len(groups) == 0 {
				return slog.Attr{}
			}
			return a
		},
	})}
}

// prefixer puts the priority before each line. It relies on slog's handlers writing
// each record as one line, in one call.
type prefixer struct {
	out      io.Writer
	mu       sync.Mutex // held from setting priority until the line is written
	priority journal.Priority
}

func (p *prefixer) Write(line []byte) (int, error) {
	if _, err := fmt.Fprintf(p.out, "<%d>%s", p.priority, line); err != nil {
		return 0, err
	}
	return len(line), nil
}

type prioritized struct {
	slog.Handler
	lines *prefixer
}

func (p prioritized) Handle(ctx context.Context, record slog.Record) error {
	p.lines.mu.Lock()
	defer p.lines.mu.Unlock()
	p.lines.priority = priorityOf(record.Level)
	return p.Handler.Handle(ctx, record)
}

func (p prioritized) WithAttrs(attrs []slog.Attr) slog.Handler {
	return prioritized{p.Handler.WithAttrs(attrs), p.lines}
}

func (p prioritized) WithGroup(name string) slog.Handler {
	return prioritized{p.Handler.WithGroup(name), p.lines}
}

func priorityOf(level slog.Level) journal.Priority {
	switch {
	case level >= slog.LevelError:
		return journal.PriErr
	case level >= slog.LevelWarn:
		return journal.PriWarning
	case level >= slog.LevelInfo:
		return journal.PriInfo
	default:
		return journal.PriDebug
	}
}
