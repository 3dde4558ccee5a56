package broker

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/fleetmon/fleetmon/internal/text/plaintext"
	"github.com/fleetmon/fleetmon/internal/transport"
)

// logger forwards nats-server's log to slog, and demotes repeats to debug level.
type logger struct {
	log     *slog.Logger
	fatal   chan error
	repeats logLimiter
}

func newLogger(log *slog.Logger) *logger { return &logger{log: log, fatal: make(chan error, 1)} }

var (
	// routine matches the messages that a peer causes by being down or new, or that we log better elsewhere. The last
	// but one is for a host with only a loopback address, and concerns addresses that are never advertised. The last
	// is a warning about InsecureSkipVerify, which does not apply because package creds verifies the peer itself.
	routine = regexp.MustCompile(`Error trying to connect to route|Stale Connection|authentication error|` +
		`cluster name .*fleetmon-alone-|` +
		`rid:\d+.*TLS.*(timeout|EOF|reset by peer|closed network|broken pipe)|` +
		`Address .* can not be resolved properly|` +
		`TLS certificate chain and hostname of solicited routes`)
	// numbers are what differs between repeats: addresses, ports and counts.
	numbers = regexp.MustCompile(`\d+`)
)

func (l *logger) write(level slog.Level, format string, v []any) {
	text := plaintext.Clip(fmt.Sprintf(format, v...), transport.MaxDetailBytes)
	if level > slog.LevelDebug && routine.MatchString(text) {
		level = slog.LevelDebug
	}
	if level > slog.LevelDebug {
		allowed := l.repeats.allow(numbers.ReplaceAllString(text, ""))
		if !allowed {
			level = slog.LevelDebug
		}
	}
	l.log.Log(context.Background(), level, "the NATS server says", "text", text)
}

func (l *logger) Noticef(format string, v ...any) { l.write(slog.LevelDebug, format, v) }
func (l *logger) Warnf(format string, v ...any)   { l.write(slog.LevelWarn, format, v) }
func (l *logger) Errorf(format string, v ...any)  { l.write(slog.LevelError, format, v) }
func (*logger) Debugf(string, ...any)             {}
func (*logger) Tracef(string, ...any)             {}

func (l *logger) Fatalf(format string, v ...any) {
	err := fmt.Errorf(format, v...)
	for _, value := range v {
		if cause, ok := value.(error); ok {
			err = cause // it names the address, and callers can test it
		}
	}
	if strings.Contains(format, "router port") {
		err = fmt.Errorf("%w: %w", ErrRoutePort, err)
	}
	select {
	case l.fatal <- err:
	default:
		l.Errorf(format, v...)
	}
}

// logLimiter allows each key once an hour. It holds few keys, as any client can cause new ones.
type logLimiter struct {
	mu   sync.Mutex
	when map[string]time.Time
}

func (o *logLimiter) allow(key string) bool {
	const maxKeys = 200
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.DeleteFunc(o.when, func(_ string, at time.Time) bool { return time.Since(at) > time.Hour })
	if _, logged := o.when[key]; logged || len(o.when) >= maxKeys {
		return false
	}
	if o.when == nil {
		o.when = map[string]time.Time{}
	}
	o.when[key] = time.Now()
	return true
}
