//go:build storage

package steps

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"sluice/internal/protocol"
	"sluice/test/testbed"
)

// Every step's result, the sample and the output's folders all lie in the bucket.
func TestAPipelineOnS3(t *testing.T) {
	c := testbed.New(t)
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, "AWS_") {
			c.Env = append(c.Env, variable)
		}
	}
	c.Coordinator("main").Start()
	c.Executor("a", "--slots", "2").Start()
	c.AwaitNode("a", protocol.Live)

	const folders = 200
	var lines strings.Builder
	for i := range 2 * folders {
		fmt.Fprintf(&lines, "f/%d\t%d\n", i%folders, i)
	}
	output := os.Getenv("TESTBED_S3") + "/pipeline"
	c.Write("in", lines.String())
	c.Write("job.toml", fmt.Sprintf(`input = "in"
		output = %q
		step = [
			{ name = "mark", mapper = "sed s/$/./", compress = "gzip", repeat.max = 2 },
			{ name = "spread", side.all = "step:mark", mapper = "cmp - all/* && cat all/*", total_order = true, reducers = 2, output_by_first_field = true },
		]`, output))
	c.Must("run", "job.toml")
	if got := c.Must("fs", "cat", output+"/f%2F7/part-*"); got != "7..\n207..\n" {
		t.Errorf("one folder holds %q", got)
	}
	if got := strings.Count(c.Must("fs", "cat", output+"/*/part-*"), "\n"); got != 2*folders {
		t.Errorf("the folders hold %d lines", got)
	}
}
