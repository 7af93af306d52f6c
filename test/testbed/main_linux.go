package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// binaryVariable names a sluice binary to use in place of one built from this tree.
const binaryVariable = "SLUICE_TEST_BINARY"

// isolatedVariable tells a test binary that MainIsolated has started it.
const isolatedVariable = "SLUICE_TEST_ISOLATED"

var buildFolder string

// binary builds the program when it is first needed.
var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv(binaryVariable); path != "" {
		return filepath.Abs(path)
	}
	if buildFolder == "" {
		return "", errors.New("TestMain must call testbed.Main")
	}
	if err := statSources(); err != nil {
		return "", err
	}
	path := filepath.Join(buildFolder, "sluice")
	_, err := output("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "sluice/cmd/sluice")
	return path, err
})

// statSources makes go test run a test again when the program changes. It reuses a result until a
// file changes that the test itself has looked at.
func statSources() error {
	const files = `{{range .GoFiles}}{{$.Dir}}/{{println .}}{{end}}{{range .EmbedFiles}}{{$.Dir}}/{{println .}}{{end}}`
	list, err := output("go", "list", "-deps", "-f", "{{if and .Module .Module.Main}}"+files+"{{end}}", "sluice/cmd/sluice")
	for path := range strings.Lines(list) {
		_, statErr := os.Stat(strings.TrimSuffix(path, "\n"))
		err = errors.Join(err, statErr)
	}
	return err
}

var natsServer = sync.OnceValues(func() (string, error) { return output("go", "tool", "-n", "nats-server") })

// Main runs a package's tests, and removes the binary that they built.
func Main(m *testing.M) {
	var err error
	if buildFolder, err = os.MkdirTemp("", "sluice-testbed-"); err != nil {
		exit(err)
	}
	defer func() { _ = os.RemoveAll(buildFolder) }()
	m.Run()
}

// MainIsolated is Main in network and mount namespaces of its own, which NewSeparated and
// SmallDisk need. The tests reach nothing outside. Anyone but root gets a user namespace as well.
func MainIsolated(m *testing.M) {
	if os.Getenv(isolatedVariable) != "" {
		Main(m)
		return
	}
	// The modules cannot be fetched from within.
	if _, err := output("go", "list", "-deps", "sluice/cmd/sluice", "tool"); err != nil {
		exit(err)
	}
	self, err := os.Executable()
	if err != nil {
		exit(err)
	}
	args := []string{"--net", "--mount"}
	if os.Geteuid() != 0 {
		args = append(args, "--map-root-user")
	}
	again := exec.Command("unshare", append(append(args, self), os.Args[1:]...)...)
	again.Env = append(os.Environ(), isolatedVariable+"=1", "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	again.Stdout, again.Stderr = os.Stdout, os.Stderr
	again.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := again.Run(); err != nil {
		exit(err)
	}
}

func exit(err error) {
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

func output(argv ...string) (string, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(argv, " "), err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}
