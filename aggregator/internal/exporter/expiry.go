package exporter

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var expiry = prometheus.NewDesc(
	"fleet_credential_expiry_timestamp_seconds",
	"When a certificate expires: this aggregator's, the CA's, or the soonest of the agents connected here.",
	[]string{"credential"},
	nil,
)

// expiryCollector reports when credentials expire.
type expiryCollector struct{ Sources }

func (expiryCollector) Describe(out chan<- *prometheus.Desc) { out <- expiry }

// Collect leaves out a credential that does not exist, as 0 would look long expired.
func (a expiryCollector) Collect(out chan<- prometheus.Metric) {
	if a.Creds == nil {
		return
	}
	ends := map[string]time.Time{
		"aggregator": a.Creds.Self().Expires, "ca": a.Creds.CAExpires(), "agent": a.AgentExpiry(),
	}
	for name, end := range ends {
		if !end.IsZero() {
			out <- prometheus.MustNewConstMetric(expiry, prometheus.GaugeValue, float64(end.Unix()), name)
		}
	}
}
