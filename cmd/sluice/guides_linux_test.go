package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sluice/internal/storage/storagetest"
)

func TestEveryGuideOpensWithAWorkedExample(t *testing.T) {
	for _, guide := range manual(t) {
		opening, _, _ := strings.Cut(guide.text, "\n## ")
		if guide.isGuide() && !slices.ContainsFunc(page{text: opening}.blocks(), isWorkedExample) {
			t.Errorf("%s has no console block with a command and its output before its first section", guide.name)
		}
	}
}

func isWorkedExample(b block) bool {
	return b.language == "console" && regexp.MustCompile(`(?m)^\$ .*\n(…\n)?[^$\n]*\w`).MatchString(b.code)
}

// TestTheGuidesWork follows each guide in an empty folder. It saves the files that the guide says
// to save, types its transcripts, and compares what they print.
func TestTheGuidesWork(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for _, guide := range manual(t) {
		if !guide.isGuide() {
			continue
		}
		t.Run(guide.name, func(t *testing.T) {
			r := newReader(t)
			if strings.Contains(guide.text, "s3://") {
				r.env = storagetest.NewFakeS3(t, storagetest.Quirks{}).Env
			}
			for _, block := range guide.blocks() {
				switch {
				case block.file != "":
					r.save(block)
				case block.language == "console":
					wantInRealServerTest(t, block.code)
					if !strings.HasPrefix(block.code, "$ salloc ") { // Slurm has no stand-in.
						r.follow(block.code)
					}
				}
				if block.file == "requirements.txt" {
					r.mustRun(r.withServers("make_index"))
					r.env = append(r.env, "PIP_NO_INDEX=1", "UV_OFFLINE=1", "PIP_FIND_LINKS="+r.folder+"/index")
				}
			}
		})
	}
}

// realServerTests names the tests that run a guide's commands on real servers, by how those commands start.
var realServerTests = map[string]string{
	"$ salloc ": "test/launch/slurm/run_linux_test.go", // make launch-test
	"$ kubectl exec sluice-coordinator-0 -- ": "test/kubernetes/guide.sh", // make kubelet-test
}

// wantInRealServerTest fails if a transcript belongs to such a test, and that test lacks one of its commands.
func wantInRealServerTest(t *testing.T, transcript string) {
	for start, test := range realServerTests {
		if !strings.HasPrefix(transcript, start) {
			continue
		}
		source := string(must(os.ReadFile(checkout + test))(t))
		for line := range strings.SplitSeq(transcript, "\n") {
			if strings.HasPrefix(line, "$ ") && !strings.Contains(source, strings.TrimPrefix(line, start)) {
				t.Errorf("%s does not run %s", test, line)
			}
		}
	}
}
