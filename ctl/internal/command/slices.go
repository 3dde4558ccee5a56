package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/internal/accel/tpu"
	"github.com/fleetmon/fleetmon/internal/present/readout"
	"github.com/fleetmon/fleetmon/internal/present/ticket"
	"github.com/fleetmon/fleetmon/internal/text/natural"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

func (a *app) slices() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "slices [SLICE]",
		Short: "List slices, with their shape, condition and load",
		Long: `List slices. HOSTS counts those that are up and CHIPS those that are ok, out of all that the
slice should have. --ready lists those on which check --free would pass now. It reserves nothing.`,
		Example: `  fleetctl slices -o wide
  fleetctl slices -o csv > slices.csv
  fleetctl slices --at 02:14
  fleetctl slices --ready --type v5p -o json | jq -r '.[0].name // empty'`,
		Args:        cobra.MaximumNArgs(1),
		Annotations: map[string]string{commandLineOnly: "ready type"},
	}
	var atText string
	var filter sliceFilter
	atFlag(cmd, &atText)
	cmd.Flags().BoolVar(&filter.ready, "ready", false, "list only the slices on which check --free would pass")
	cmd.Flags().StringVar(&filter.acceleratorType, "type", "",
		"list only the slices of this `type`, such as v5p-128, or of a generation, such as v5p")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// An unset shell variable would select every type.
		if cmd.Flags().Changed("type") && strings.TrimSpace(filter.acceleratorType) == "" {
			return usageError("--type is empty")
		}
		if filter.ready && atText != "" {
			return usageError("--ready is only for the present, and cannot be used with --at")
		}
		at, err := a.at(atText)
		if err != nil {
			return err
		}
		answers, err := gather(cmd.Context(), a, askForSlices(firstArg(args), at, filter.ready))
		if err != nil {
			return err
		}
		describePasts(a.output, answers)
		all, clusters := mergeRows(answers, sliceRows.GetRows, bySlice((*fleetv1.Slice).GetName))
		rows, whyNone := filter.apply(all)
		if len(all) == 0 {
			whyNone = emptyViewMessage(noHosts, answers[0].Reply.Past)
		}
		return printList(a.output, listing.Slices.In(clusters), rows, whyNone)
	}
	return cmd
}

type sliceRows = client.Rows[*fleetv1.Slice]

func askForSlices(slice string, at *timestamppb.Timestamp, needReadiness bool) question[sliceRows] {
	return func(c client.Client, ctx context.Context) (list sliceRows, err error) {
		if !needReadiness {
			list, err = c.SlicesAt(ctx, slice, at)
			return list, explainAtError(at, err)
		}
		list.Rows, err = c.SlicesWithReadiness(ctx, slice)
		if errors.Is(err, client.ErrTooOld) {
			err = fmt.Errorf("--ready: %w", err)
		}
		return list, err
	}
}

// sliceFilter holds --ready and --type.
type sliceFilter struct {
	ready           bool
	acceleratorType string
}

// apply returns the slices that pass the filter, or says why there is none.
func (f sliceFilter) apply(all []*fleetv1.Slice) (kept []*fleetv1.Slice, whyNone string) {
	kept = slices.DeleteFunc(slices.Clone(all), func(s *fleetv1.Slice) bool {
		return f.acceleratorType != "" && !tpu.IsOfType(s.GetAcceleratorType(), f.acceleratorType)
	})
	if len(kept) == 0 {
		types := namesOf(all, func(s *fleetv1.Slice) string { return cmp.Or(s.GetAcceleratorType(), "no type") })
		slices.SortFunc(types, natural.Compare)
		const format = "No slice has the type %q. The types are: %s."
		return nil, fmt.Sprintf(format, f.acceleratorType, readout.Names(slices.Compact(types), 8))
	}
	toCheck := "SLICE"
	if len(kept) == 1 && ticket.ShellSafe(kept[0].GetName()) {
		toCheck = kept[0].GetName()
	}
	whyNone = fmt.Sprintf("No slice is ready (%d checked). fleetctl check %s --free says why.", len(kept), toCheck)
	return slices.DeleteFunc(kept, func(s *fleetv1.Slice) bool { return f.ready && !s.GetReady() }), whyNone
}
