package process

import (
	_ "embed"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"sluice/pipes"
)

var (
	//go:embed shims/grep.sh
	grepShim string
	//go:embed shims/zgrep.sh
	zgrepShim string
)

const shimsPrefix = "sluice-shims-"

// Shims are wrapper scripts for programs that can drop lines without failing, such as grep on binary input.
// Their folder comes early on each command's PATH, so that calls from scripts find them too.
type Shims struct {
	Dir string
	// Mounts bind-mount the grep shim over the machine's grep, so that a script that sets its own PATH or calls
	// /bin/grep gets the shim too.
	Mounts []pipes.Mount
}

// installShims writes the shims below the first of the folders that is not mounted noexec.
func installShims(parents ...string) (Shims, error) {
	var failures error
	for _, parent := range parents {
		dir, err := os.MkdirTemp(parent, shimsPrefix)
		if err == nil {
			installed := Shims{Dir: dir}
			if err = installed.write(); err == nil {
				return installed, nil
			}
			_ = os.RemoveAll(dir)
		}
		failures = errors.Join(failures, err)
	}
	return Shims{}, failures
}

func (s *Shims) write() error {
	if strings.ContainsRune(s.Dir, os.PathListSeparator) {
		return errors.New(s.Dir + " cannot be on PATH")
	}
	// A process forked now would inherit a script that is open for writing, and running the script would then
	// fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	quoted := pipes.Command{Argv: []string{s.Dir}}.String()
	for name, script := range map[string]string{
		"grep": grepShim, "rg": grepShim, "bzgrep": zgrepShim, "bzegrep": zgrepShim, "bzfgrep": zgrepShim, "zstdgrep": zgrepShim,
	} {
		if _, err := exec.LookPath(name); err != nil && name != "grep" {
			continue
		}
		if err := os.WriteFile(filepath.Join(s.Dir, name), []byte(strings.Replace(script, "@SHIMS@", quoted, 1)), 0o700); err != nil {
			return err
		}
	}
	shim, covered := filepath.Join(s.Dir, "grep"), filepath.Join(s.Dir, "covered", "grep")
	if err := unix.Access(shim, unix.X_OK); err != nil {
		return &os.PathError{Op: "run", Path: shim, Err: err}
	}
	for _, path := range []string{"/usr/bin/grep", "/bin/grep"} {
		// Leave BusyBox alone: its grep is a link to the one binary that provides all tools.
		if hosts, err := filepath.EvalSymlinks(path); err == nil && filepath.Base(hosts) == "grep" {
			s.Mounts = []pipes.Mount{{Source: hosts, Target: covered}, {Source: shim, Target: hosts}}
			return errors.Join(os.Mkdir(filepath.Dir(covered), 0o700), os.WriteFile(covered, nil, 0o600))
		}
	}
	return nil
}
