// Package bus is what agents and aggregators agree on about NATS: the subjects,
// the limits of a report, and a connection that outlasts any outage.
package bus

import (
	"fmt"
	"strings"
)

const reportPrefix = "fleet.v1.report."

// AllReports matches every report's subject.
const AllReports = reportPrefix + ">"

// ReportSubject is where a host publishes. A host without a slice is a slice of
// one, named after it.
func ReportSubject(slice, host string) string {
	if slice == "" {
		slice = host
	}
	return reportPrefix + token(slice) + "." + token(host)
}

// token percent-encodes all but letters, digits, - and _, because NATS gives
// dots, wildcards and spaces a meaning. url.PathUnescape reverses it.
func token(name string) string {
	var out strings.Builder
	out.Grow(len(name))
	for _, c := range []byte(name) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '_' {
			out.WriteByte(c)
		} else {
			fmt.Fprintf(&out, "%%%02X", c)
		}
	}
	return out.String()
}
