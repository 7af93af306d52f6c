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

func TestPublishedStepsAndTaskFilesOnRemoteStores(t *testing.T) {
	c := testbed.New(t)
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, "AWS_") || strings.HasPrefix(variable, "HADOOP_") {
			c.Env = append(c.Env, variable)
		}
	}
	c.Coordinator("main").Start()
	c.Executor("a", "--slots", "2").Start()
	c.AwaitNode("a", protocol.Live)
	c.Write("in", "a\nb\n")
	c.Write("copy.toml", `input = "in"
		output = "copy"
		mapper = "cat"`)
	const job = `input = "in"
		output = %q
		if_exists = "replace"
		incremental = %t
		step = [
			{ name = "first", mapper = "mkdir $SLUICE_OUTPUT_DIR/d; tee \"$SLUICE_OUTPUT_DIR/d/%s\"", reducers = 1, publish = "early" },
			{ name = "second", mapper = "tr a-z A-Z; seq 1000000 > $SLUICE_OUTPUT_DIR/large" },
		]`
	for _, store := range []string{"TESTBED_S3", "TESTBED_HDFS"} {
		if os.Getenv(store) == "" {
			continue
		}
		output := os.Getenv(store) + "/extras"
		// Each run replaces the one before, and the last takes everything from the cache.
		for run, name := range []string{"old", "é +1", "é +1"} {
			c.Write("job.toml", fmt.Sprintf(job, output, run > 0, name))
			c.Must("run", "job.toml")
			if got := c.Must("fs", "cat", output+"/d/*", output+"/early/part-*"); got != "a\nb\na\nb\n" {
				t.Errorf("%s, run %d: the extra files hold %q", output, run, got)
			}
			if got := strings.Count(c.Must("fs", "cat", output+"/large"), "\n"); got != 1_000_000 {
				t.Errorf("%s, run %d: the large file has %d lines", output, run, got)
			}
		}
		if got := c.Must("run", "copy.toml", "--input", output, "--output", "-"); got != "A\nB\n" {
			t.Errorf("a job that reads %s got %q", output, got)
		}
	}
}
