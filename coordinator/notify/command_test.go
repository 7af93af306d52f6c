package notify

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sluice/internal/plan"
)

func TestACommandGetsTheJSONEvenIfThePostFails(t *testing.T) {
	for _, name := range []string{"SLUICE_TOKEN", "SLUICE_TOKEN_FILE", "SLUICE_NATS_CREDS"} {
		t.Setenv(name, "secret")
	}
	t.Setenv("SLUICE_NATS", "me:secret@head")
	to := &plan.Notify{URLEnv: "UNSET_HOOK", Command: []string{"sh", "-c", `cat > "got$SLUICE_TOKEN$SLUICE_TOKEN_FILE$SLUICE_NATS_CREDS$SLUICE_NATS"`}, Folder: t.TempDir(), OnFailure: true}
	if err := hasty.send(t.Context(), to, failed); err == nil || !IsWarning(err.Error()) {
		t.Errorf("the unset variable gave %v", err)
	}
	var got struct{ State, Text string }
	data, err := os.ReadFile(filepath.Join(to.Folder, "got"))
	if err != nil || json.Unmarshal(data, &got) != nil || got.State != "failed" || got.Text == "" {
		t.Errorf("the command got %q (%v)", data, err)
	}
}

func TestACommandThatFailsIsAWarning(t *testing.T) {
	for want, c := range map[string]struct {
		command []string
		timeout time.Duration
	}{
		"exit status 3: no mail": {[]string{"sh", "-c", "echo no mail >&2; exit 3"}, time.Minute},
		"not found":              {[]string{"no-such-program"}, time.Minute},
		"killed after 50ms":      {[]string{"sh", "-c", "sleep 600 | cat"}, 50 * time.Millisecond},
	} {
		err := retryPolicy{commandTimeout: c.timeout}.send(t.Context(), &plan.Notify{Command: c.command, OnFailure: true}, failed)
		if err == nil || !IsWarning(err.Error()) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
