package pipes

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"sluice/pipes/internal/shell"
	"sluice/pipes/internal/supervisor"
)

// defaultPath is searched when the command's environment has no PATH.
const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// resolve turns a command into a request for a supervisor. The caller adds the file descriptors.
func (c Command) resolve() (request supervisor.Request, script shell.Script, err error) {
	dir, err := filepath.Abs(c.Dir)
	if err != nil {
		return request, script, err
	}
	// Environ drops overridden entries. Given a nil Env, it would return this process's environment.
	env := (&exec.Cmd{Env: append([]string{}, c.Env...)}).Environ()
	request = supervisor.Request{Kind: supervisor.Start, Dir: dir, Argv: c.Argv, Env: env}
	if err := c.addLimits(&request); err != nil {
		return request, script, err
	}
	if len(c.Argv) > 0 {
		script = shell.Program(c.Argv)
		script.IsPredicate = script.IsPredicate && !c.Strict
		request.Path, err = c.findProgram(dir)
	} else {
		script = shell.Plain(c.Script)
		if !c.Strict && !c.AnyExitOK {
			script = shell.Prepare(c.Script, c.Env, c.OKExitCodes)
		}
		request.Argv = append([]string{"bash"}, script.Arguments...)
		request.Path, err = findBash()
	}
	hasNUL := func(text string) bool { return strings.Contains(text, "\x00") }
	if slices.ContainsFunc(slices.Concat(request.Argv, c.Env, request.Writable, request.Binds, request.Own, []string{dir, c.Overlay}), hasNUL) {
		err = errors.New("the command or its environment holds a NUL byte")
	}
	return request, script, err
}

// findBash ignores the command's PATH, which a job may have restricted to its own tools.
func findBash() (string, error) {
	if path, err := exec.LookPath("bash"); err == nil {
		return path, nil
	}
	return exec.LookPath("/bin/bash")
}

func (c Command) findProgram(dir string) (string, error) {
	name := c.Argv[0]
	if strings.Contains(name, "/") {
		return within(dir, name), nil
	}
	folders := filepath.SplitList(defaultPath)
	for _, entry := range c.Env {
		if path, ok := strings.CutPrefix(entry, "PATH="); ok {
			folders = filepath.SplitList(path)
		}
	}
	if c.FolderFirst {
		folders = slices.Concat([]string{dir}, filepath.SplitList(os.Getenv("PATH")), folders)
	}
	for _, folder := range folders {
		if path, err := exec.LookPath(filepath.Join(within(dir, folder), name)); err == nil {
			return path, nil
		}
	}
	if info, err := os.Stat(within(dir, name)); err == nil && info.Mode().IsRegular() {
		if c.FolderFirst {
			return within(dir, name), nil
		}
		return "", fmt.Errorf("%s is not on PATH; write ./%[1]s for the file in the working folder", name)
	}
	return "", fmt.Errorf("%s: command not found", name)
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// throughShell rewrites a request to run a script that has no #! line with sh, as execvp does.
func throughShell(request supervisor.Request) supervisor.Request {
	request.Argv = append([]string{"sh", request.Path}, request.Argv[1:]...)
	request.Path = "/bin/sh"
	return request
}

// explainStart says why exec failed. ENOENT can mean a missing program, interpreter or working folder.
func explainStart(request supervisor.Request, errno syscall.Errno) error {
	if _, err := os.Stat(request.Dir); err != nil {
		return fmt.Errorf("working folder: %w", err)
	}
	if _, err := os.Stat(request.Path); err == nil && errno == syscall.ENOENT {
		return fmt.Errorf("%s: its interpreter is missing; check its #! line", request.Argv[0])
	}
	return fmt.Errorf("%s: %w", request.Argv[0], errno)
}

// isText distinguishes a script from a binary for another architecture, which must not be passed to a shell.
func isText(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	start := make([]byte, 128)
	n, _ := file.Read(start)
	return !slices.Contains(start[:n], 0)
}
