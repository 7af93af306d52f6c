package process

import (
	"maps"
	"os"
	"path/filepath"
	"testing"
)

func TestAVirtualenvGoesBeforeModules(t *testing.T) {
	root := filepath.Join(t.TempDir(), "[venv]")
	packages := filepath.Join(root, "lib/python3.11/site-packages")
	if err := os.MkdirAll(packages, 0o700); err != nil {
		t.Fatal(err)
	}
	modules := map[string]string{"PYTHONPATH": "/apps/numpy", "PYTHONHOME": "/apps/python"}
	path := root + "/bin:" + DefaultPath
	for name, test := range map[string]struct{ env, want Env }{
		"from modules": {maps.Clone(modules), Env{"PATH": path, "PYTHONPATH": packages + ":/apps/numpy"}},
		"from the job": {Env{"PYTHONPATH": "lib", "PYTHONHOME": "/own"}, Env{"PATH": path, "PYTHONPATH": "lib", "PYTHONHOME": "/own"}},
	} {
		test.env.UseVirtualenv(root+"/bin", modules)
		if !maps.Equal(test.env, test.want) {
			t.Errorf("%s: got %v", name, test.env)
		}
	}
}
