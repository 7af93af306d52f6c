package client

import (
	"cmp"
	"os"
	"os/user"
	"strconv"
	"strings"
)

// Owner returns the name under which this process submits jobs. It is a label that nothing verifies. The environment
// comes first, since a static program cannot look up the users of a directory service.
func Owner() string {
	name := cmp.Or(os.Getenv("USER"), os.Getenv("LOGNAME"))
	if name != "" {
		return strings.ToValidUTF8(name, "?")
	}
	current, err := user.Current()
	if err != nil {
		return strconv.Itoa(os.Getuid())
	}
	return current.Username
}
