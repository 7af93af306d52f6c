package local

import (
	"cmp"
	"os"
)

// WithDefaults fills in the settings that are left zero.
func (o Options) WithDefaults() Options {
	o.Slots, o.Memory = Resources(o.Slots, o.Memory)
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
