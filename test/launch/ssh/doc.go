// Package ssh tests sluice run --ssh against real sshd, on hosts in network and mount namespaces that share no files with
// each other or with the launching machine. The tests need root: run them with make launch-test.
package ssh
