package holders

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/fleetmon/fleetmon/internal/collect/hostio/sysfile"
)

// maxAncestors is how many generations of parents are searched for a script.
const maxAncestors = 8

// name is what a process is called. The script never changes, as a job is known by it.
type name struct {
	program, script string
}

// nameOf names a process. One whose command line does not say what it runs is named after its parent.
func (f *Finder) nameOf(pid int) *name {
	args := f.commandLine(pid)
	comm, _ := sysfile.Read(f.path(pid, "comm"))
	script, isChild := scriptOf(args)
	n := &name{program: programOf(comm, args), script: script}
	switch {
	case isChild:
		inherited, title := f.ancestorsName(pid)
		n.script = cmp.Or(inherited, title, script)
	case titleOf(args[0]) != "":
		n.script, _ = f.ancestorsName(pid)
	}
	return n
}

// ancestorsName returns the script of a process's parent, and passes over parents that are spawned children or
// have a title. title is the first title on the way. Each may be empty.
func (f *Finder) ancestorsName(pid int) (script, title string) {
	for range maxAncestors {
		pid = f.parentOf(pid)
		if pid == 0 {
			break
		}
		args := f.commandLine(pid)
		script, isChild := scriptOf(args)
		parentsTitle := titleOf(args[0])
		if !isChild && parentsTitle == "" {
			return script, title
		}
		title = cmp.Or(title, parentsTitle)
	}
	return "", title
}

// parentOf returns the pid of a process's parent. It is 0 if that is not known, or if the parent is another user's:
// an orphan is adopted by a process such as root's supervisord, which says nothing of its job.
func (f *Finder) parentOf(pid int) int {
	proc, err := procfs.NewFS(filepath.Join(f.root, "proc"))
	if err != nil {
		return 0
	}
	child, err := proc.Proc(pid)
	if err != nil {
		return 0
	}
	stat, err := child.Stat()
	if err != nil {
		return 0
	}
	parent, err := proc.Proc(stat.PPID)
	if err != nil {
		return 0
	}
	own, ownErr := child.NewStatus()
	parents, parentsErr := parent.NewStatus()
	if ownErr == nil && parentsErr == nil && own.UIDs[0] != parents.UIDs[0] {
		return 0
	}
	return stat.PPID
}

// refreshTitle reads a process's title again, since Ray sets it for each task. A process that is
// known only by its program keeps that, or its job would seem to end.
func (f *Finder) refreshTitle(pid int, n *name) {
	if n.script == "" && titleOf(n.program) == "" {
		return
	}
	n.program = cmp.Or(titleOf(f.commandLine(pid)[0]), n.program)
}

// commandLine returns at least one word, which is empty if the process has gone.
func (f *Finder) commandLine(pid int) []string {
	text, _ := sysfile.Read(f.path(pid, "cmdline"))
	return strings.Split(text, "\x00")
}
