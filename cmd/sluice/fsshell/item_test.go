package fsshell

import "testing"

func TestACopyStaysWithinItsDestination(t *testing.T) {
	into, err := stat(t.Context(), t.TempDir(), "dest")
	if err != nil {
		t.Fatal(err)
	}
	for key, allowed := range map[string]bool{"a/..b": true, "/": true, "..": false, "a/../../.profile": false} {
		if target, err := into.child(t.Context(), key); allowed != (err == nil) {
			t.Errorf("%s: got %s, %v", key, target.Location, err)
		}
	}
}
