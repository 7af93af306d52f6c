//go:build storage

package incremental

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// An object that is replaced at the same size, and maybe within the same second, is known by its ETag.
func TestInputAndOutputOnS3(t *testing.T) {
	s, bucket := newSite(t), os.Getenv("TESTBED_S3")+"/incremental"
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, "AWS_") {
			s.Env = append(s.Env, variable)
		}
	}
	s.Coordinator("main").Start()
	s.executor("a")
	run := func(want, ran string) {
		t.Helper()
		s.Write("ran", "")
		s.Must("run", "job.toml", "--input", bucket+"/in", "--output", bucket+"/out")
		if got := s.Must("fs", "cat", bucket+"/out/part-*"); got != want || strings.Count(s.read("ran"), "\n") != len(strings.Fields(ran)) {
			t.Errorf("the output is %q, after %q ran; want %q, after %q", got, s.read("ran"), want, ran)
		}
	}
	put := func(day int, name string) { s.Must("fs", "put", fmt.Sprint("logs/", day), bucket+"/in/"+name) }
	put(11, "a")
	put(12, "b")
	run("11\t1\n12\t1\n", "11 12 last")
	run("11\t1\n12\t1\n", "")
	s.Must("fs", "rm", bucket+"/in/b")
	put(13, "b")
	run("11\t1\n13\t1\n", "13 last")
}
