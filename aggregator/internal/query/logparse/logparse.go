// Package logparse extracts whatever may identify a host from log lines, or from a single value.
package logparse

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/fleetmon/fleetmon/internal/topology/grid"
)

// Kind is what a number counts.
type Kind string

// A host's worker number and its JAX process index are two things, which often differ.
const (
	Worker Kind = "worker"
	// Task is the number in the messages of JAX's coordination service. Left to itself, jax.distributed.initialize
	// makes it of the worker number, counting on through the slices of a job.
	Task    Kind = "task"
	Process Kind = "process"
	Device  Kind = "device"
)

// Number is a number within some slice.
type Number struct {
	Kind  Kind
	Value int
}

func (n Number) String() string { return fmt.Sprint(n.Kind, " ", n.Value) }

// Identifiers is all that was found in a text. No list has duplicates.
type Identifiers struct {
	Addresses []netip.Addr
	Numbers   []Number
	Coords    []grid.Vector
	// Words may be the names of hosts, pods or slices.
	Words []string
	// Roles has what the text says of some of the tasks among Numbers, by their values.
	Roles map[int][]Role
	// NamedTasks are not among Numbers, as the name is the better guide.
	NamedTasks []NamedTask
	// Local has phrases such as "process 2 terminated", whose number counts only within some host.
	Local []string
}

// NamedTask is a worker as Megascale writes it: slice0-task2:host.
type NamedTask struct {
	Task int
	// Host is a name or an address.
	Host string
}

// separator matches what may stand between a label and its number, as in "worker 3" or "worker": 3.
const separator = `["']?[\s:=#]*["']?`

var (
	numberPatterns = []struct {
		kind    Kind
		pattern *regexp.Regexp
	}{
		{Device, regexp.MustCompile(`(?i)(?:\bTpuDevice\(id=|\bTPU_|\bdevice(?:[ _-]?id)?` + separator + `)(\d{1,9})\b`)},
		{Process, regexp.MustCompile(`(?i)\b(?:(?:jax[._])?process(?:[ _-]?index(?:\(\))?)?|rank)` + separator + `(\d{1,9})\b`)},
		{Task, regexp.MustCompile(`(?i)\b(?:task(?:[ _-]?id)?|process_id)` + separator + `(\d{1,9})\b`)},
		{Worker, regexp.MustCompile(`(?i)(?:\b(?:tpu_)?worker(?:[ _-]?(?:id|number))?` + separator + `|(?:^|\s)w-)(\d{1,9})\b`)},
	}
	// JAX writes coords=(1,0,1), and TPU_5(process=1,(1,0,1,0)) with the core last.
	labelledCoord = regexp.MustCompile(
		`(?i)(?:\bcoord(?:inate)?s?` + separator + `|\bprocess=\d+,\s*|\bchip\s+|\bat\s+[(\[])[(\[]?` +
			`\s*(\d{1,5})\s*,\s*(\d{1,5})\b(?:\s*,\s*(\d{1,5})\b)?`,
	)
	// A tuple without a label counts only if it is the whole text. Within a line, it is more likely the shape of an
	// array.
	bareCoord = regexp.MustCompile(`^[(\[]?\s*(\d{1,5})\s*,\s*(\d{1,5})(?:\s*,\s*(\d{1,5})(?:\s*,\s*\d)?)?\s*[)\]]?~?$`)
	// libtpu labels a part of a chip with the chip's coordinates, as in 3x0x0_HBM0.
	chipLabel = regexp.MustCompile(`(?i)(?:\b|_)(\d{1,5})x(\d{1,5})(?:x(\d{1,5}))?_(?:HBM|TC|SC|BC|[CSV]MEM)\d*(?:\b|_)`)
	namedTask = regexp.MustCompile(`(?i)\bslice\d{1,9}-task(\d{1,9}):\[?([\w.-]*\w)`)
	// A barrier's id is any text that the job chose, such as "worker:3".
	barrierID = regexp.MustCompile(`(?i)\b(barrier timed out\. id|barrier[ _]id)[:=] ?\S+`)
	// Kubernetes also names a pod after its address, as in 10-8-3-4.default.pod.cluster.local.
	dashedAddress = regexp.MustCompile(`\b(\d{1,3})-(\d{1,3})-(\d{1,3})-(\d{1,3})(\.[\w.-]+\.(?:pod|svc))\b`)
	bareNumber    = regexp.MustCompile(`^\d{1,9}$`)
	ipv4          = regexp.MustCompile(`\b\d{1,3}(?:\.\d{1,3}){3}\b`)
	ipv6          = regexp.MustCompile(`(?i)(?:\b\w+)?(?::[0-9a-f]*){2,7}`)
	pciAddress    = regexp.MustCompile(`(?i)\b[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]\b`)
	ansiColour    = regexp.MustCompile(`\x1b\[[0-9;]*m`)
	// gRPC writes a peer as ipv6:%5B2600::1%5D:8471. A log in JSON has its line breaks escaped.
	unescaper = strings.NewReplacer("%5B", "[", "%5D", "]", "ipv6:", " ", `\n`, "\n", `\r`, "", `\t`, " ")
)

// Parse extracts the identifiers from a text. A bare number is returned as a worker, a process and a device.
func Parse(text string) (c Identifiers) {
	text = strings.TrimSpace(unescaper.Replace(ansiColour.ReplaceAllString(text, "")))
	c.Words = wordsOf(text)
	if bareNumber.MatchString(text) {
		n := parseDigits(text)
		c.Numbers = []Number{{Worker, n}, {Process, n}, {Device, n}}
		return c
	}
	text = barrierID.ReplaceAllString(text, "$1 ?")
	text = dashedAddress.ReplaceAllString(text, "$1.$2.$3.$4 $5")
	text = namedTask.ReplaceAllStringFunc(text, func(match string) string {
		parts := namedTask.FindStringSubmatch(match)
		c.NamedTasks = append(c.NamedTasks, NamedTask{parseDigits(parts[1]), parts[2]})
		return " " + parts[2]
	})
	// Addresses go first, or "worker 10.0.0.7" would be worker 10.
	text = pciAddress.ReplaceAllString(text, "?")
	for _, pattern := range []*regexp.Regexp{ipv4, ipv6} {
		text = pattern.ReplaceAllStringFunc(text, func(match string) string {
			addr, err := netip.ParseAddr(match)
			if err != nil || addr.IsUnspecified() || !strings.ContainsAny(match, "0123456789") {
				return match
			}
			c.Addresses = append(c.Addresses, addr)
			return "?"
		})
	}
	for _, pattern := range []*regexp.Regexp{bareCoord, labelledCoord, chipLabel} {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			c.Coords = append(c.Coords, grid.Vector{
				parseDigits(match[1]), parseDigits(match[2]), parseDigits(match[3]),
			})
		}
	}
	text, c.Local = withoutLocalNumbers(text)
	c.addTasksWithRoles(text)
	for _, n := range numberPatterns {
		for _, match := range n.pattern.FindAllStringSubmatch(text, -1) {
			c.Numbers = append(c.Numbers, Number{n.kind, parseDigits(match[1])})
		}
	}
	c.Addresses = distinct(c.Addresses)
	c.Coords = distinct(c.Coords)
	c.Numbers = distinct(c.Numbers)
	c.NamedTasks = distinct(c.NamedTasks)
	return c
}

// parseDigits converts a number that a pattern matched. It returns 0 for the empty z of a two-dimensional
// coordinate. The patterns match nothing else that could fail to convert.
func parseDigits(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// wordsOf splits a text into words. A dotted name is one word.
func wordsOf(text string) (words []string) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r)
	}) {
		words = append(words, strings.Trim(word, "._-"))
	}
	return distinct(words)
}

func distinct[T comparable](all []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(all, func(one T) bool {
		again := seen[one]
		seen[one] = true
		return again
	})
}
