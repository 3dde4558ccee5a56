package podlog

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fleetmon/fleetmon/internal/collect/faultlist"
	"github.com/fleetmon/fleetmon/internal/collect/hostio/tail"
)

// relistEvery is how often a pod's folders are listed even if none seems to have changed. A folder's time is coarse.
const relistEvery = 10 * time.Second

// pod is the follower's state for one pod.
type pod struct {
	name Name
	// label is the name as a report has it.
	label string
	// cards are those that it has held since it last held none, and heldAt is when it last held one.
	cards  []Card
	heldAt time.Time

	files      tail.Set
	containers map[string]*container // by folder
	// watched holds the folders and files as they were at listedAt. It is nil while something is left to read.
	watched  []tail.Entry
	listedAt time.Time
	// caughtUpAt is when all that had been logged was last read. It is zero before that.
	caughtUpAt time.Time
}

func newPod(name Name) *pod {
	return &pod{name: name, label: name.Namespace + "/" + name.Pod, files: tail.Set{MaxBacklog: maxBacklog}}
}

// noteHeld keeps the earlier cards too, as a job's processes let go of theirs one by one.
func (p *pod) noteHeld(cards []Card, now time.Time) {
	const relaunchGap = 5 * time.Second
	if now.Sub(p.heldAt) > relaunchGap {
		p.cards = nil
	}
	for _, card := range cards {
		if !slices.Contains(p.cards, card) {
			p.cards = append(p.cards, card)
		}
	}
	p.heldAt = now
}

// mayHaveNewLines takes one system call for each of the pod's folders and files, where a listing takes a dozen.
func (p *pod) mayHaveNewLines(dir string, now time.Time) bool {
	if p.watched == nil || now.Sub(p.listedAt) >= relistEvery {
		return true
	}
	return slices.ContainsFunc(p.watched, func(e tail.Entry) bool {
		info, err := os.Stat(filepath.Join(dir, e.Name))
		return err != nil || info.Size() != e.Info.Size() || !info.ModTime().Equal(e.Info.ModTime())
	})
}

// read scans about limit bytes of the pod's logs. podFolders lists the folders of all pods.
func (p *pod) read(root *os.Root, podFolders []fs.DirEntry, limit int64, s scanner) error {
	folders, logs, listErr := listLogs(root, podFolders, p.name)
	known := p.containers
	p.containers = map[string]*container{}
	byLog := map[string]*container{}
	for _, log := range logs {
		folder := filepath.Dir(log.Name)
		p.containers[folder] = cmp.Or(p.containers[folder], known[folder], &container{})
		byLog[log.Name] = p.containers[folder]
	}

	_, err := p.files.Read(root, logs, s.now.Wall.Add(-faultlist.ListFor), limit, func(file *tail.File, line []byte) {
		s.scanLine(byLog[file.Name], file, line)
	})
	err = cmp.Or(listErr, err)
	unfinished := false
	for _, c := range p.containers {
		unfinished = s.scanUnfinished(c) || unfinished
	}
	p.watched, p.listedAt = nil, s.now.Monotonic
	if err == nil {
		p.caughtUpAt = s.now.Monotonic
		if !unfinished {
			p.watched = slices.Concat(folders, logs)
		}
	}
	return err
}
