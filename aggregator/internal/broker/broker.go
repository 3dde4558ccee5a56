// Package broker runs nats-server inside the aggregator.
package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// Broker is a running server.
type Broker struct{ *server.Server }

// Start listens on host:port, where port 0 takes any that is free.
func Start(addr string, log *slog.Logger) (*Broker, error) {
	host, portText, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	port, err := strconv.Atoi(portText)
	if err != nil {
		return nil, err
	}
	if port == 0 {
		port = server.RANDOM_PORT // to nats-server, 0 means 4222
	}
	s, err := server.NewServer(&server.Options{
		Host: host,
		Port: port,
		// Left to itself, it takes the signals and exits the process.
		NoSigs: true,
	})
	if err != nil {
		return nil, err
	}
	fatal := make(chan error, 1)
	s.SetLogger(logger{log.With("part", "nats-server"), fatal}, false, false)
	s.Start()

	// A failure to listen is only logged, so wait for that or for readiness.
	for deadline := time.Now().Add(30 * time.Second); !s.ReadyForConnections(10 * time.Millisecond); {
		select {
		case err = <-fatal:
		default:
			if time.Now().Before(deadline) {
				continue
			}
			err = errors.New("the embedded NATS server did not start in 30 s")
		}
		s.Shutdown()
		return nil, err
	}
	return &Broker{s}, nil
}

// Stop closes all connections and waits for that.
func (b *Broker) Stop() {
	b.Shutdown()
	b.WaitForShutdown()
}

type logger struct {
	log   *slog.Logger
	fatal chan<- error
}

func (l logger) Noticef(format string, v ...any) { l.log.Debug(fmt.Sprintf(format, v...)) }
func (l logger) Warnf(format string, v ...any)   { l.log.Warn(fmt.Sprintf(format, v...)) }
func (l logger) Errorf(format string, v ...any)  { l.log.Error(fmt.Sprintf(format, v...)) }
func (logger) Debugf(string, ...any)             {}
func (logger) Tracef(string, ...any)             {}

func (l logger) Fatalf(format string, v ...any) {
	err := fmt.Errorf(format, v...)
	for _, value := range v {
		if cause, ok := value.(error); ok {
			err = cause // it names the address, and callers can test it
		}
	}
	select {
	case l.fatal <- err:
	default:
		l.Errorf(format, v...)
	}
}
