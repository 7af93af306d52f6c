//go:build launch

package launch

import (
	"os"
	"strings"
	"testing"

	"sluice/test/testbed"
)

func TestMain(m *testing.M) { testbed.MainIsolated(m) }

// The other tests prove nothing if machines can see each other's files.
func TestMachinesShareOnlyWhatTheyAreGiven(t *testing.T) {
	t.Parallel()
	c := testbed.NewSeparated(t)
	c.Write("private", "")
	c.Write("shared/file", "for all")
	a, b := c.Machine("a", c.Path("shared")), c.Machine("b")
	a.Must("touch", "/tmp/of-a")
	if _, err := os.Stat(a.Path("/tmp/of-a")); err != nil {
		t.Error(err)
	}
	if got := a.Must("cat", c.Path("shared/file"), "/proc/sys/kernel/hostname"); got != "for alla" {
		t.Errorf("a sees %q", got)
	}
	if got := a.Must("getent", "hosts", "b"); !strings.HasPrefix(got, b.IP) {
		t.Errorf("a finds b at %q", got)
	}
	a.Must("test", "!", "-e", c.Path("private"))
	b.Must("test", "!", "-e", "/tmp/of-a", "-a", "!", "-e", c.Path("shared"))
}
