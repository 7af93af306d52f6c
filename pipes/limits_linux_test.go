package pipes

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const testMemoryLimit = 80 << 20

func python(program string) string { return "python3 -c '" + program + "'" }

func TestMemoryLimitEndsTheCommand(t *testing.T) {
	underEachIsolation(t, func(t *testing.T, pool *Pool) {
		hold := func(mebibytes int) string {
			return python(fmt.Sprintf("import time; held = b\"x\" * (%d << 20); time.sleep(600)", mebibytes))
		}
		for name, command := range map[string]Command{
			"one process":  {Script: hold(100)},
			"a sum":        {Script: hold(45) + " | " + hold(45)},
			"an orphan":    {Script: "(setsid " + hold(100) + " &); sleep 600"},
			"in a sandbox": {Script: hold(100), Sandbox: &Sandbox{}},
		} {
			command.MemoryLimit, command.AnyExitOK = testMemoryLimit, true
			_, _, err := filter(t, pool, command, "")
			failure, ok := errors.AsType[*Error](err)
			if !ok || !failure.OverMemory || !strings.Contains(failure.Reason, "limit of 80 MiB") || !strings.Contains(failure.Reason, hostName()) {
				t.Errorf("%s: %v", name, err)
			}
		}
		if _, _, err := filter(t, pool, Command{Script: python(`held = b"x" * (100 << 20)`)}, ""); err != nil {
			t.Errorf("the limit outlasted its command: %v", err)
		}
	})
}

func TestSharedAndMappedMemoryIsNotHeldAgainstACommand(t *testing.T) {
	const program = `
import mmap, os, subprocess, time
held = b"x" * (50 << 20)
for _ in range(100):
    subprocess.run("true")
for _ in range(3):
    if os.fork() == 0:
        time.sleep(0.3)
        os._exit(0)
for _ in range(3):
    os.wait()
with open("sparse", "w+b") as file:
    file.truncate(100 << 20)
    pages = mmap.mmap(file.fileno(), 0)
    print(sum(pages[::4096]))
    time.sleep(0.3)
`
	underEachIsolation(t, func(t *testing.T, pool *Pool) {
		if output, _, err := filter(t, pool, Command{Script: python(program), MemoryLimit: testMemoryLimit}, ""); output != "0\n" || err != nil {
			t.Errorf("%q, %v", output, err)
		}
	})
}

// succeeds reports whether a script succeeds, and fails the test if it could not be tried.
func succeeds(t *testing.T, pool *Pool, script string, sandbox *Sandbox) bool {
	t.Helper()
	_, _, err := filter(t, pool, Command{Script: script, Sandbox: sandbox}, "")
	if _, own := errors.AsType[*Error](err); err != nil && !own {
		t.Fatalf("%s: %v", script, err)
	}
	return err == nil
}

func TestSandboxForbidsChangesOutside(t *testing.T) {
	underEachIsolation(t, func(t *testing.T, pool *Pool) {
		changes := []string{
			"echo a >$out/new", "echo a >>$out/file", "rm $out/file", "mkdir $out/new", "mv $out/file .", "ln -s a $out/new",
			"ln -s $out/file link && echo a >link", "ln $out/file link && echo a >link",
			python(`import os, sys; os.truncate(sys.argv[1], 0)`) + " $out/file",
		}
		if pool.Isolation() == Namespace {
			changes = append(changes, "chmod 0 $out/file", "touch -d 2001-01-01 $out/file")
		}
		for _, change := range changes {
			outside := t.TempDir()
			if err := os.WriteFile(filepath.Join(outside, "file"), []byte("kept"), 0o600); err != nil {
				t.Fatal(err)
			}
			script := "out=" + outside + "; " + change
			if succeeds(t, pool, script, &Sandbox{}) || succeeds(t, pool, script, &Sandbox{Network: true}) {
				t.Errorf("%s: allowed", change)
			}
			// The same supervisor runs this one, so the sandbox must have left no trace on it.
			if !succeeds(t, pool, "grep -q kept "+outside+"/file && { "+script+"; }", nil) {
				t.Errorf("%s: fails without a sandbox too", change)
			}
		}
	})
}

func TestSandboxForbidsTheNetwork(t *testing.T) {
	underEachIsolation(t, func(t *testing.T, pool *Pool) {
		stream, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = stream.Close() }()
		packets, err := net.ListenPacket("udp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = packets.Close() }()
		for _, address := range []net.Addr{stream.Addr(), packets.LocalAddr()} {
			script := fmt.Sprintf("echo a >/dev/%s/%s", address.Network(), strings.Replace(address.String(), ":", "/", 1))
			if succeeds(t, pool, script, &Sandbox{}) {
				t.Errorf("%s: allowed", script)
			}
			if !succeeds(t, pool, script, &Sandbox{Network: true}) || !succeeds(t, pool, script, nil) {
				t.Errorf("%s: fails with the network too", script)
			}
		}
	})
}

func TestSandboxAllowsOrdinaryWork(t *testing.T) {
	underEachIsolation(t, func(t *testing.T, pool *Pool) {
		temp := t.TempDir()
		scripts := []string{
			"mkdir a b && echo x >a/f && mv a/f b && chmod +x b/f && tar cf t b && rm -r a b && tar xf t",
			"echo a >/dev/null && echo a >/dev/stderr && echo a >/dev/stdout && head -c1 /dev/urandom",
			"export TMPDIR=" + temp + "; seq 30000 | sort -S 64K | cat <(echo a) - >$(mktemp)",
			"sleep 600 & kill $!",
			"! grep -E '^Cap(Amb|Eff):.*[1-9a-f]..$' /proc/self/status", // None beyond those for files.
		}
		if pool.Isolation() == Namespace {
			scripts = append(scripts, python("import multiprocessing; multiprocessing.Pool(2).map(abs, [1])"))
		}
		for _, script := range scripts {
			if _, _, err := filter(t, pool, Command{Script: script, Sandbox: &Sandbox{Writable: []string{temp}}}, ""); err != nil {
				t.Errorf("%s: %#v", script, err)
			}
		}
	})
}

// TestLimitsWithoutRoot runs the tests above again as an ordinary user.
func TestLimitsWithoutRoot(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	again := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run", "^TestSandbox|^TestMemoryLimit")
	again.Dir, again.Env = "/", []string{"PATH=" + defaultPath}
	if os.Geteuid() == 0 {
		const nobody = 65534
		again.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	if output, err := again.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: TestSandbox") {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestHiddenFilesCannotBeRead(t *testing.T) {
	underEachIsolation(t, func(t *testing.T, pool *Pool) {
		folder := t.TempDir()
		token, neighbour := filepath.Join(folder, "token"), filepath.Join(folder, "neighbour")
		command := Command{Script: "cat " + neighbour + " " + token + " || true", Hidden: []string{token, token + ".absent"}}
		for _, sandbox := range []*Sandbox{nil, {}} {
			// Each round replaces the file, as an editor does.
			if err := errors.Join(os.WriteFile(neighbour, []byte("secret"), 0o600), os.Rename(neighbour, token), os.WriteFile(neighbour, []byte("public"), 0o600)); err != nil {
				t.Fatal(err)
			}
			if sandbox == nil && pool.Isolation() != Namespace || sandbox != nil && pool.Sandboxing() == "" {
				continue
			}
			command.Sandbox = sandbox
			if got, _, err := filter(t, pool, command, ""); got != "public" || err != nil {
				t.Errorf("sandbox %v: read %q, %v", sandbox, got, err)
			}
		}
	})
}
