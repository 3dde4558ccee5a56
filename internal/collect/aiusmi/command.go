package aiusmi

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// killAfter is how long aiu-smi has to end after it was asked to.
const killAfter = time.Second

// command prepares aiu-smi with an environment of its own, so that none of the agent's secrets reach it.
func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	resolved, _ := filepath.EvalSymlinks(program) // a failure shows when it is started
	bin := filepath.Dir(resolved)
	cmd.Env = []string{
		// aiu-smi is a shell script that runs the first python3 on the PATH. The one beside it
		// has the modules that it needs.
		"PATH=" + bin + ":" + os.Getenv("PATH"),
		"LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH"),
		"PYTHONUNBUFFERED=1",
		// Its numpy would start a thread for each core, and use up a service's tasks.
		"OPENBLAS_NUM_THREADS=1",
		// The script deletes the file that this variable names if it sees no process holding it, as happens when
		// the holder is in a container. The default would name a workload's file, and a space names no file.
		"AIUSMI_METRIC_FILE= ",
	}
	ownFiles := map[string]string{
		"PYTHON_CMD":               "python3",
		"SENLIB_DEVEL_CONFIG_FILE": "../etc/senlib_config_aiusmi.json",
	}
	for variable, file := range ownFiles {
		if _, err := os.Stat(filepath.Join(bin, file)); err == nil {
			cmd.Env = append(cmd.Env, variable+"="+filepath.Join(bin, file))
		}
	}
	cmd.Dir = "/" // the script puts its working folder on Python's path
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = killAfter
	return cmd
}

// runUnprivileged runs cmd to its end, and leaves nothing of its process group.
func runUnprivileged(cmd *exec.Cmd) error {
	done := make(chan error)
	go func() {
		// Capabilities belong to a thread. This one is never unlocked, so it ends with the goroutine.
		runtime.LockOSThread()
		err := dropCapabilities()
		if err == nil {
			err = cmd.Run()
		}
		done <- err
	}()
	err := <-done
	if cmd.Process != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // usually the group is gone already
	}
	return err
}

var versionNumber = regexp.MustCompile(`\d+\.\d+\.\d+`)

// askVersion returns "" if aiu-smi does not say.
func askVersion(ctx context.Context, program string) string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	version := ""
	cmd := command(ctx, program, "--version")
	cmd.Stdout = &lineWriter{onLine: func(line string) {
		if strings.HasPrefix(line, "aiu-smi ") {
			version = versionNumber.FindString(line)
		}
	}}
	_ = runUnprivileged(cmd) // the main process reports what is wrong
	return version
}

// passFiles gives cmd the files as open descriptors, since without capabilities it
// could not reach into another process's root. The caller closes cmd.ExtraFiles.
//
// Each gets a link in dir, whose name shows its card in the banner. aiu-smi walks
// all of /proc for every sample until it finds another process with that path open,
// so it also gets a descriptor of the link itself, which its script then holds.
func passFiles(cmd *exec.Cmd, dir string, files []*metricsFile) error {
	var addresses []string
	for _, m := range files {
		link := filepath.Join(dir, "metrics."+m.Address)
		if err := os.Symlink(fmt.Sprint("/dev/fd/", 3+len(cmd.ExtraFiles)), link); err != nil {
			return err
		}
		for _, open := range []func() (*os.File, error){m.open, func() (*os.File, error) { return openLink(link) }} {
			file, err := open()
			if err != nil {
				return err
			}
			cmd.ExtraFiles = append(cmd.ExtraFiles, file)
		}
		cmd.Args = append(cmd.Args, link)
		addresses = append(addresses, m.Address)
	}
	cmd.Env = append(cmd.Env, "PCIDEVICE_IBM_COM_AIU_PF="+strings.Join(addresses, ","))
	return nil
}

// maxLineBytes is far above any real line. The rest of a longer one is dropped.
const maxLineBytes = 4096

// lineWriter cuts a stream into lines.
type lineWriter struct {
	onLine func(string)
	line   []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	for _, c := range data {
		if c == '\n' || c == '\r' {
			w.onLine(string(w.line))
			w.line = w.line[:0]
		} else if len(w.line) < maxLineBytes {
			w.line = append(w.line, c)
		}
	}
	return len(data), nil
}
