// Package launch tests jobs that run on several machines, each in namespaces of its own, against real servers such as
// sshd. The tests need root: run them with make launch-test.
package launch
