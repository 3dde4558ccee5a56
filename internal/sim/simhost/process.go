package simhost

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// User owns every simulated process.
const User = "trainer"

// UID is the user id of those processes. It is never that of this program, which owns the simulated files.
var UID = os.Getuid() + 1000

// Started is when a simulated process began, in Unix seconds: a while before this program.
// One from LaunchJob or LaunchWorkload begins later.
var (
	Started  = time.Now().Add(-50 * time.Minute).Unix()
	bootTime = Started - 600
)

// Pod is a Kubernetes pod with a network of its own.
type Pod struct {
	Namespace, Name string
	// IP must be on loopback, such as 127.0.0.2, for a runtime to listen on it.
	IP string
}

func routes(address string) string {
	return "Local:\n  +-- 0.0.0.0/0 3 0 5\n     |-- 127.0.0.0\n        /8 host LOCAL\n     |-- 127.0.0.1\n        /32 host LOCAL\n" +
		"     |-- " + address + "\n        /32 host LOCAL"
}

// writeSystem writes what any Linux host has.
func writeSystem(f *files, name, address string) {
	f.create("etc/machine-id", randomID()+randomID())
	// The logs in the tree belong to whoever runs the simulation. That uid gets the job's user name too, so that the
	// logs count as the job's own (unless it is root).
	f.create("etc/passwd", "root:x:0:0::/root:/bin/sh\n"+passwdEntry(User, UID)+"\n"+passwdEntry(User, os.Getuid()))
	f.create("proc/sys/kernel/hostname", name)
	f.create("proc/sys/kernel/osrelease", "6.8.0-simulated")
	f.create("proc/stat", fmt.Sprint("btime ", bootTime))
	f.create("proc/loadavg", "12.50 11.25 9.00 3/1500 4242")
	f.create("proc/meminfo", "MemTotal:       419430400 kB\nMemAvailable:   314572800 kB")
	f.create("proc/1/comm", "systemd")
	f.create("proc/1/net/fib_trie", routes(address))
	f.link("proc/1/fd/0", "/dev/null")
	f.link("proc/1/ns/net", "net:[1]")
	f.create("dev/null", "")
}

func passwdEntry(name string, uid int) string {
	return fmt.Sprintf("%[1]s:x:%[2]d:%[2]d::/home/%[1]s:/bin/sh", name, uid)
}

// writeEnviron gives a process its environment, which has a secret too.
func (s *Slice) writeEnviron(f *files, pid int) {
	environ := "HOME=/home/" + User + "\x00API_TOKEN=secret\x00"
	if s.Coordinator != "" && s.Dialect != CloudTPUAPI {
		environ += "MEGASCALE_COORDINATOR_ADDRESS=" + s.Coordinator + "\x00"
	}
	f.create(fmt.Sprint("proc/", pid, "/environ"), environ)
}

// writeProcess writes a Python job that holds these nodes. Its command line has a
// secret, which must never leave the host.
func writeProcess(f *files, pid int, pod *Pod, nodes []string) {
	writeProcessSince(f, Started, pid, pod, nodes)
}

func writeProcessSince(f *files, startedUnix int64, pid int, pod *Pod, nodes []string) {
	dir := fmt.Sprint("proc/", pid, "/")
	f.create(dir+"comm", "python3")
	f.create(
		dir+"cmdline",
		strings.Join([]string{"/usr/bin/python3", "-u", "/home/" + User + "/train.py", "--token=secret", ""}, "\x00"),
	)
	f.create(dir+"status", fmt.Sprintf("Name:\tpython3\nUid:\t%[1]d\t%[1]d\t%[1]d\t%[1]d", UID))
	f.create(
		dir+"stat",
		fmt.Sprintf("%d (python3) S%s %d%s",
			pid, strings.Repeat(" 0", 18), 100*(startedUnix-bootTime), strings.Repeat(" 0", 30)),
	)
	if pod == nil {
		f.link(dir+"ns/net", "net:[1]")
	} else {
		id := fmt.Sprintf("%08x-0000-4000-8000-000000000000", pid)
		f.create(dir+"cgroup",
			"0::/kubepods.slice/kubepods-pod"+strings.ReplaceAll(id, "-", "_")+".slice/cri-containerd-1.scope")
		f.create("var/log/pods/"+pod.Namespace+"_"+pod.Name+"_"+id+"/main/0.log", "")
		f.create(dir+"net/fib_trie", routes(pod.IP))
		f.link(dir+"ns/net", fmt.Sprintf("net:[%d]", pid))
	}
	f.link(dir+"fd/0", "/dev/null")
	for i, node := range nodes {
		f.link(fmt.Sprint(dir, "fd/", 10+i), node)
	}
}
