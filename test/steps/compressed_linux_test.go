package steps

import (
	"fmt"
	"os/exec"
	"testing"

	"sluice/internal/protocol"
	"sluice/test/testbed"
)

// spreadJob's mappers wait for each other, so it ends only if three run at once.
const spreadJob = `
input    = %q
output   = "out-%[1]s"
env      = { STARTED = %q }
mapper   = '''
touch $STARTED.$SLUICE_TASK
until test $(ls $STARTED.* | wc -l) = 3; do sleep 0.02; done
awk '{ print "lines\t1"; print "total\t" $1 }'
'''
reducer  = "builtin:sum"
reducers = 1
`

func TestOneCompressedFileIsSpreadOverTheExecutors(t *testing.T) {
	c := testbed.New(t)
	c.Coordinator("coordinator").Start()
	for _, name := range []string{"a", "b", "c"} {
		c.Executor(name, "--slots", "1").Start()
		c.AwaitNode(name, protocol.Live)
	}
	pack := exec.Command("sh", "-c", `awk 'BEGIN { for (n = 1; n <= 200000; n++) print n, rand(), rand() }' >log && gzip -1 -k log && zstd -q log`)
	pack.Dir = c.Path()
	if told, err := pack.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, told)
	}
	for _, name := range []string{"log.gz", "log.zst"} {
		c.Write("job.toml", fmt.Sprintf(spreadJob, name, c.Path("started-"+name)))
		c.Must("run", c.Path("job.toml"))
		if got := read(c.Path("out-"+name, "part-*")); got != "lines\t200000\ntotal\t20000100000\n" {
			t.Errorf("%s gave %q", name, got)
		}
	}
}
