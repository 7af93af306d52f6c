package testbed

import (
	"fmt"
	"testing"
)

func TestMain(m *testing.M) { Main(m) }

// Every other test relies on these two searches to notice a leftover process.
func TestLeftoversAreFound(t *testing.T) {
	c := New(t)
	script := "(setsid sleep 600 & echo $! >orphan); env -i sleep 600 & echo $! >child; echo ready; wait"
	parent := c.process("parent", c.Host("client"), []string{"sh", "-c", script}).Start()
	c.Await("the script", func() bool { return parent.Stdout() != "" })
	if !parent.Kill() {
		t.Error("the script had ended")
	}
	// A process shows no environment while it is in exec, so one look may miss the orphan.
	c.Await("the orphan to be found", func() bool { return killAmong(c.withHome(), readText(c.Path("orphan"))) })
	if child := readText(c.Path("child")); !killAmong(parent.descendants, child) {
		t.Errorf("the child, process %s, is not among %v", child, parent.descendants)
	}
}

func killAmong(found []identity, idLine string) bool {
	for _, process := range found {
		if fmt.Sprintln(process.id) == idLine {
			return process.alive() && process.kill() == nil
		}
	}
	return false
}
