package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestConformance runs the jobs recorded from real Hadoop, a topic at a time.
func TestConformance(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	const corpus = "../../test/conformance"
	cases, err := filepath.Glob(corpus + "/cases/*.json")
	if err != nil || len(cases) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	topics := map[string]int{}
	for _, path := range cases {
		topic, _, _ := strings.Cut(filepath.Base(path), "-")
		topics[topic]++
		if _, err := os.Stat(path); err != nil { // So that go test's cache sees a changed case.
			t.Fatal(err)
		}
	}
	for topic, count := range topics {
		t.Run(topic, func(t *testing.T) {
			t.Parallel()
			run := exec.CommandContext(t.Context(), corpus+"/run", "--only", topic+"-*", "--", "sluice", "streaming")
			home := t.TempDir()
			run.Env = append(os.Environ(), "HADOOP_CONF_DIR=", "SLUICE_CLUSTER=", "XDG_STATE_HOME="+home, "XDG_CACHE_HOME="+home)
			report, err := run.CombinedOutput()
			if err != nil || string(report) != fmt.Sprintf("%d passed, 0 failed\n", count) {
				t.Errorf("%v\n%s", err, report)
			}
		})
	}
}
