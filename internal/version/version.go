// Package version says which build is running.
package version

import (
	"runtime/debug"
	"sync"
)

// String is the module version that Go stamped into the binary, or "devel".
var String = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
})
