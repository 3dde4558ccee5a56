// Package upgrade tests the upgrade from the last release, with that release's own programs.
package upgrade
