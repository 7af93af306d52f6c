package local

import (
	"cmp"
	"os"
	"runtime"
)

// WithDefaults fills in the settings that are left zero.
func (o Options) WithDefaults() Options {
	cores := runtime.GOMAXPROCS(0)
	o.Slots = cmp.Or(o.Slots, cores)
	o.Memory = cmp.Or(o.Memory, int64(min(o.Slots, cores))*memoryPerSlot)
	o.Scratch = cmp.Or(o.Scratch, os.TempDir())
	return o
}

// PrivateFolder makes a scratch folder like a Cluster's, for work that needs no cluster.
func PrivateFolder(options Options) (path string, remove func() error, err error) {
	folder, err := newScratch(options.WithDefaults().Scratch, options.Log)
	if err != nil {
		return "", nil, err
	}
	return folder.path, folder.remove, nil
}
