package api

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/fleetmon/fleetmon/aggregator/internal/cluster"
	"github.com/fleetmon/fleetmon/aggregator/internal/ops"
	"github.com/fleetmon/fleetmon/aggregator/internal/query"
	"github.com/fleetmon/fleetmon/internal/present/vocab"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func (s *service) AddSilence(ctx context.Context, r *fleetv1.AddSilenceRequest) (*fleetv1.AddSilenceResponse, error) {
	reply, err := s.Commands.AddSilence(r)
	if err != nil {
		return nil, s.commandStatus(ctx, err)
	}
	reply.Warning = s.awaitDurable(ctx)
	return reply, nil
}

func (s *service) RemoveSilence(
	ctx context.Context, r *fleetv1.RemoveSilenceRequest,
) (*fleetv1.RemoveSilenceResponse, error) {
	reply, err := s.Commands.RemoveSilence(r)
	if err != nil {
		return nil, statusOf(err)
	}
	reply.Warning = s.awaitDurable(ctx)
	return reply, nil
}

func (s *service) Forget(ctx context.Context, r *fleetv1.ForgetRequest) (*fleetv1.ForgetResponse, error) {
	reply, err := s.forget(r)
	if err != nil {
		return nil, s.commandStatus(ctx, err)
	}
	reply.Warning = s.awaitDurable(ctx)
	return reply, nil
}

func (s *service) forget(r *fleetv1.ForgetRequest) (*fleetv1.ForgetResponse, error) {
	member, isMember := r.GetTarget().(*fleetv1.ForgetRequest_Member)
	if !isMember {
		return s.Commands.Forget(r)
	}
	summary, err := s.Cluster.Forget(member.Member)
	// Actions go on counting a member whose record has expired.
	if errors.Is(err, cluster.ErrUnknown) && s.Actions != nil && s.Actions.OnRoster(member.Member) {
		summary, err = s.Cluster.ForgetExpired(member.Member), nil
	}
	s.Save()
	return &fleetv1.ForgetResponse{Summary: summary}, err
}

// commandStatus is statusOf for a command that may name an incident. Commands know only the model, so it looks in the
// history for an id that they did not find.
func (s *service) commandStatus(ctx context.Context, err error) error {
	unknown, isNameErr := errors.AsType[*query.NameError](err)
	if !isNameErr || unknown.Noun != "incident" || unknown.Ambiguous {
		return statusOf(err)
	}
	const timeout = 3 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	past, historyErr := s.History.Incident(ctx, unknown.Name)
	if in := past.GetIncident(); in.GetEndedAt() != nil {
		const format = "incident %s ended at %s (%s), and is now only in the history"
		ended := vocab.Instant(in.GetEndedAt().AsTime())
		err = ops.PreconditionError(fmt.Sprintf(format, in.GetId(), ended, in.GetResolution()))
	} else if errors.As(historyErr, &unknown) {
		err = historyErr
	}
	return statusOf(err)
}

// awaitDurable waits for a command's change to reach the peers and the disk.
// It returns a warning if the change may not last.
func (s *service) awaitDurable(ctx context.Context) string {
	confirmed, unconfirmed := s.awaitPeers(ctx)
	var warnings []string
	err := s.awaitDisk(ctx)
	// The disk does not matter if a peer has the change, as the peer would hand it back after a restart.
	if err != nil && len(confirmed) == 0 {
		warnings = append(warnings, err.Error())
	}
	if len(unconfirmed) > 0 {
		warnings = append(warnings, vocab.Some(unconfirmed, 5)+" did not answer, and will learn of this when back in touch")
	}
	return strings.Join(warnings, "; ")
}

// awaitPeers waits for the peers to have all changes so far, and names those that do and those that do not.
func (s *service) awaitPeers(ctx context.Context) (confirmed, unconfirmed []string) {
	const timeout = 3 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	change := s.Cluster.Replica.Head()
	for {
		have, awaited, missing, more := s.Cluster.ReplicationStatus(change)
		if len(awaited) == 0 || ctx.Err() != nil {
			return have, append(awaited, missing...)
		}
		select {
		case <-more:
		case <-ctx.Done():
		}
	}
}

// awaitDisk waits for all changes so far to be saved.
func (s *service) awaitDisk(ctx context.Context) error {
	const timeout = 10 * time.Second
	if s.Volatile {
		return errors.New("the aggregator has no --data-dir, so a restart undoes this")
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := s.Sync(ctx)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return errors.New("this is in force, but the disk is slow, and it is not saved yet")
	default:
		return fmt.Errorf("this is in force, but not saved, so a restart may undo it: %w", err)
	}
}

func (s *service) TestReceivers(
	ctx context.Context, r *fleetv1.TestReceiversRequest,
) (*fleetv1.TestReceiversResponse, error) {
	trials, err := s.Receivers.Trial(ctx, r.GetReceiver())
	if err != nil {
		return nil, statusOf(err)
	}
	return &fleetv1.TestReceiversResponse{Trials: trials}, nil
}
