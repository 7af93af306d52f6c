package plan

import "testing"

func TestReadsNode(t *testing.T) {
	for input, want := range map[Input]bool{
		{Pattern: "node://web-1/var/log/*.gz"}:                  true,
		{Pattern: "node://web-*/var/log"}:                       true,
		{Pattern: "list.txt", ListBase: "node://{db,web}-1/in"}: true,
		{Pattern: "node://web-10/var/log"}:                      false,
		{Pattern: "web-1/log", Base: "/home"}:                   false,
	} {
		for _, stage := range []Stage{{Sources: []Source{{Inputs: []Input{input}}}}, {Sides: []Side{{Inputs: []Input{input}}}}} {
			if job := (Job{Stages: []Stage{{}, stage}}); job.ReadsNode("web-1") != want {
				t.Errorf("%+v: want %v", stage, want)
			}
		}
	}
}
