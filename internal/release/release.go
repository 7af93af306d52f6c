// Package release says which build of Sluice this is.
package release

import (
	"fmt"
	"os"
	"sync"
)

const unnamed = "(devel)"

// Name is set by the Makefile, through the linker.
var Name = unnamed

// ID tells builds apart. One that has no Name is known by its size, which every copy of it shares.
var ID = sync.OnceValue(func() string {
	path, _ := os.Executable() // Without it, Stat fails.
	if binary, err := os.Stat(path); Name == unnamed && err == nil {
		return fmt.Sprint(Name, binary.Size())
	}
	return Name
})
