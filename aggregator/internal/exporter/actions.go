package exporter

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/fleetmon/fleetmon/aggregator/internal/action"
	"github.com/fleetmon/fleetmon/aggregator/internal/action/runner"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// Actions gives the state of the aggregator's actions.
type Actions interface {
	Actions() []*fleetv1.Action
	Outcomes() map[runner.Outcome]uint64
}

var (
	actionRuns = prometheus.NewDesc("fleet_action_runs_total",
		"Runs of an action that have ended in this state, on any aggregator.", []string{"action", "state"}, nil)
	actionSuspended = prometheus.NewDesc("fleet_action_suspended",
		"1 while an action is suspended, because it reached its limit of runs.", []string{"action"}, nil)
	actionBlocked = prometheus.NewDesc("fleet_action_blocked",
		"1 while this aggregator could not start an action, for example because it lacks a majority or a disk.",
		[]string{"action"}, nil)
	actionMarks = prometheus.NewDesc("fleet_action_marked_nodes",
		"Kubernetes Nodes that may have an action's taint or condition.", []string{"action"}, nil)
)

// actionCollector has series only for the actions that are configured.
type actionCollector struct{ source Actions }

func (c actionCollector) Describe(descriptions chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{actionRuns, actionSuspended, actionBlocked, actionMarks} {
		descriptions <- d
	}
}

func (c actionCollector) Collect(metrics chan<- prometheus.Metric) {
	if c.source == nil {
		return
	}
	outcomes := c.source.Outcomes()
	for _, a := range c.source.Actions() {
		gauge := func(d *prometheus.Desc, value float64) {
			metrics <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, a.GetName())
		}
		gauge(actionSuspended, boolValue(a.GetState() == runner.Suspended))
		gauge(actionBlocked, boolValue(a.GetState() == runner.Blocked))
		gauge(actionMarks, float64(len(a.GetMarkedNodes())))
		for _, state := range action.Outcomes {
			count := float64(outcomes[runner.Outcome{Action: a.GetName(), State: state}])
			metrics <- prometheus.MustNewConstMetric(actionRuns, prometheus.CounterValue, count, a.GetName(), string(state))
		}
	}
}
