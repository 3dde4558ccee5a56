package listing

import fleetv1 "github.com/fleetmon/fleetmon/proto/fleet/v1"

type forgotten = *fleetv1.ForgetResponse

// Forgotten is the JSON and CSV output of forget.
var Forgotten = Listing[forgotten]{Fields: []Field[forgotten]{
	{"summary", "What was done, in words.", func(f forgotten) any { return f.GetSummary() }},
	warningField[forgotten](),
}}
