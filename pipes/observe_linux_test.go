package pipes

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func observe(t *testing.T, pool *Pool, command Command) Observation {
	t.Helper()
	if command.Observer == nil {
		command.Observer = &Observer{}
	}
	_, result, err := filter(t, pool, command, "")
	if err != nil || !result.Observation.Complete {
		t.Fatalf("%s: complete: %v, %#v", command, result.Observation.Complete, err)
	}
	return result.Observation
}

func TestEachUseOfAFileIsObserved(t *testing.T) {
	underEachIsolation(t, func(t *testing.T, pool *Pool) {
		outside, own := t.TempDir(), t.TempDir()
		prepare := "mkdir folder linked; touch read looked log linked/behind; ln -s read link; printf '#!/bin/sh\\n' >tool; chmod +x tool"
		observe(t, pool, Command{Script: prepare, Dir: outside})
		script := fmt.Sprintf(`ln -s %[1]s/linked way; cat way/behind; echo >%[2]s/temp; cd %[1]s
			cat read; [ -e looked ] && [ ! -e missing ]; ./tool; (ls folder) & wait; readlink link
			echo >>log; echo >made; cat made; mkdir -p folder new`, outside, own)
		want := map[string]Use{
			"read": Read, "looked": 0, "missing": 0, "tool": Executed | Read, "folder": Listed, "link": LinkRead,
			"linked/behind": Read, "log": Written, "made": Written | Replaced | Read, "new": Replaced,
		}
		for _, access := range observe(t, pool, Command{Script: script, Observer: &Observer{Own: []string{own}}}).Accesses {
			name, _ := filepath.Rel(outside, access.Path)
			if use, wanted := want[name]; wanted && access.Use == use|LookedUp && (access.Mode == 0) == (name == "missing" || use&Replaced != 0) {
				delete(want, name)
			}
			if strings.HasPrefix(access.Path, own) || strings.HasPrefix(access.Path, "/proc") {
				t.Errorf("%s is not left out", access.Path)
			}
			if name == "folder" && access.State != StateOf(access.Path, access.Use) {
				t.Errorf("the folder's state was %+v", access.State)
			}
		}
		if len(want) > 0 {
			t.Errorf("not seen so: %v", want)
		}
	})
}

func TestASandboxIsObservedToo(t *testing.T) {
	underEachIsolation(t, func(t *testing.T, pool *Pool) {
		path := filepath.Join(t.TempDir(), "list")
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		command := Command{Script: "cd " + filepath.Dir(path) + "; cat list"}
		if pool.Sandboxing() != "" {
			command.Sandbox = &Sandbox{}
		}
		for _, access := range observe(t, pool, command).Accesses {
			if access.Path == path && access.Use&Read != 0 {
				return
			}
		}
		t.Error("the file was not seen")
	})
}

func TestOnlyAConnectionThatIsMadeIsAUseOfTheNetwork(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	pool := testPool(t)
	listen := func(network, address string) net.Listener {
		listener, err := net.Listen(network, address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		return listener
	}
	open := listen("tcp", "127.0.0.1:0").Addr().(*net.TCPAddr).Port
	// A port that is bound but does not listen refuses, and no other test can take it meanwhile.
	const refused = `held = socket(); held.bind(("127.0.0.1", 0)); assert socket().connect_ex(held.getsockname())`
	local := listen("unix", filepath.Join(t.TempDir(), "s")).Addr().String()
	for code, want := range map[string]bool{
		"pass":  false,
		refused: false,
		fmt.Sprintf(`socket().connect(("127.0.0.1", %d))`, open):                           true,
		fmt.Sprintf(`socket(type=SOCK_DGRAM).sendto(b"a", ("127.0.0.1", %d))`, open):       true,
		fmt.Sprintf(`socket(AF_UNIX).connect(%q)`, local):                                  true,
		fmt.Sprintf(`assert socket(AF_UNIX).connect_ex(%q)`, local+"-absent"):              false,
		`s = socket(AF_UNIX); s.bind("mine"); s.listen(); socket(AF_UNIX).connect("mine")`: false,
	} {
		if got := observe(t, pool, Command{Argv: []string{"python3", "-c", "from socket import *; " + code}}).Network; got != want {
			t.Errorf("%s: network is %v", code, got)
		}
	}
}

func TestAChildsSignalFailsNoObservedCall(t *testing.T) {
	t.Parallel()
	const script = `i=0; while [ $i -lt 300 ]; do true & for j in 1 2 3 4 5 6 7 8 9; do [ -d / ] || exit 9; done; i=$((i + 1)); done; wait`
	observe(t, testPool(t), Command{Argv: []string{"sh", "-c", script}})
}
