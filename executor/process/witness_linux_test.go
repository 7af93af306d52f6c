package process

import (
	"bufio"
	"fmt"
	"os/exec"
	"testing"

	"sluice/internal/fault"
)

func TestAWitnessWaitsForASenderThatIsStillSignalling(t *testing.T) {
	for signal, isStop := range map[string]bool{"TERM": true, "USR1": false, "0": false} {
		// The sender says that it has signalled the command, and keeps busy for a while before it reaches the witness.
		sender := exec.Command("sh", "-c", `read id; echo; i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done; kill -s "$0" "$id"`, signal)
		stdin, _ := sender.StdinPipe()
		stdout, _ := sender.StdoutPipe()
		if err := sender.Start(); err != nil {
			t.Fatal(err)
		}
		witness, err := startWitness(sender.Process.Pid)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintln(stdin, witness.cmd.Process.Pid)
		if _, err := bufio.NewReader(stdout).ReadByte(); err != nil {
			t.Fatal(err)
		}
		if err := witness.End(t.Context()); (err != nil) != isStop || isStop && fault.From(err).Class != fault.Unreachable {
			t.Errorf("after signal %s: %v", signal, err)
		}
		if err := sender.Wait(); err != nil {
			t.Errorf("the witness had gone before signal %s: %v", signal, err)
		}
	}
}
