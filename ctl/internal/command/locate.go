package command

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetmon/fleetmon/ctl/internal/client"
	"github.com/fleetmon/fleetmon/ctl/internal/render/listing"
	"github.com/fleetmon/fleetmon/ctl/internal/render/textreport"
	"github.com/fleetmon/fleetmon/internal/transport"
	fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"
)

// fewLocations is the largest number of results that are printed as a paragraph each. More become a table.
const fewLocations = 4

func (a *app) locate() *cobra.Command {
	var slice string
	cmd := &cobra.Command{
		Use:   "locate TEXT...",
		Short: "Find the host behind an IP, rank, device id, coordinate or log line",
		Long: `Find the hosts that a value or a line of a log points to, and show their position and the ssh
command. It knows IP addresses, names of hosts and pods, worker numbers, JAX's tasks and process
indexes, device ids, coordinates and chip labels. Pods are known after their job has ended too.
A bare number is tried as a worker, a process and a device.
With - or no TEXT, it reads standard input. Exit 1 if nothing is found.`,
		Example: `  fleetctl locate 10.130.0.11
  fleetctl locate --slice train process 5
  fleetctl locate --slice train 2,0,1
  grep 'heartbeat timeout' train.log | fleetctl locate --slice train`,
		// The agent's FLEET_SLICE or file must not hide the other slices.
		Annotations: map[string]string{commandLineOnly: "slice"},
		RunE: func(cmd *cobra.Command, args []string) error {
			text, err := a.locateText(cmd.Context(), args)
			if err != nil {
				return err
			}
			ask := func(c client.Client, ctx context.Context) ([]*fleetv1.Location, error) {
				return c.Locate(ctx, slice, text)
			}
			answers, err := gather(cmd.Context(), a, ask)
			if err != nil {
				return err
			}
			found, clusters := mergeRows(answers, wholeReply, byCluster)
			if a.format == formatTable && len(found) > 0 && len(found) <= fewLocations {
				err = a.print(textreport.Locations(found, clusters))
			} else {
				err = printList(a.output, listing.Locations.In(clusters), found, "Nothing was found.")
				if a.format == formatTable {
					fmt.Fprintln(a.messages, "-o wide adds the ssh commands.")
				}
			}
			for _, l := range found {
				if l.GetHost().GetSlice() != found[0].GetHost().GetSlice() && a.isTable() {
					fmt.Fprintln(a.messages, "These are in several slices; --slice picks one.")
					break
				}
			}
			if len(answers) > 1 && a.isTable() {
				fmt.Fprintln(a.messages, "These are in several clusters; --context picks one.")
			}
			return err
		},
	}
	cmd.Flags().StringVar(&slice, "slice", "", "look only in the slice with this `name`")
	return cmd
}

// locateText returns the text to look up, from the arguments or from standard input.
func (a *app) locateText(ctx context.Context, args []string) (text string, err error) {
	text = strings.Join(args, " ")
	if a.in != nil && (text == "-" || len(args) == 0 && !isTerminal(a.in)) {
		text, err = readLimited(ctx, a.in, transport.MaxLocateBytes+1)
		if err != nil {
			return "", fmt.Errorf("standard input: %w", err)
		}
	}
	switch {
	case len(text) > transport.MaxLocateBytes:
		return "", usageError("the text is longer than %d KiB; give only the lines that matter",
			transport.MaxLocateBytes>>10)
	case strings.TrimSpace(text) == "":
		return "", usageError("want fleetctl locate TEXT, or some text on standard input")
	default:
		return strings.ToValidUTF8(text, "?"), nil // protobuf strings must be valid UTF-8
	}
}

// readLimited reads at most limit bytes. Unlike a plain read, it returns when ctx ends.
func readLimited(ctx context.Context, in io.Reader, limit int64) (string, error) {
	var text strings.Builder
	done := make(chan error, 1)
	go func() {
		_, err := io.Copy(&text, io.LimitReader(in, limit))
		done <- err
	}()
	select {
	case err := <-done:
		return text.String(), err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
