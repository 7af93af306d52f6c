package cluster

import (
	"fmt"
	"testing"
)

func TestMain(m *testing.M) { Main(m) }

// Were these blind, no test could fail for a leftover process.
func TestLeftoversAreFound(t *testing.T) {
	c := New(t)
	script := "(setsid sleep 600 & echo $! >orphan); env -i sleep 600 & echo $! >child; echo ready; wait"
	parent := c.process("parent", c.Host("client"), []string{"sh", "-c", script}).Start()
	c.Await("the script", func() bool { return parent.Stdout() != "" })
	if !parent.Kill() {
		t.Error("the script had ended")
	}
	for name, found := range map[string][]identity{"orphan": c.withHome(), "child": parent.descendants} {
		want, seen := readText(c.Path(name)), false
		for _, process := range found {
			if fmt.Sprintln(process.id) == want {
				seen = process.alive() && process.kill() == nil
			}
		}
		if !seen {
			t.Errorf("the %s, process %s, is not among %v", name, want, found)
		}
	}
}
