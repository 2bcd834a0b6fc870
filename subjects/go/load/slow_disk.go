package main

import (
	"fmt"
	"log"
	"os/exec"
	"runtime"
	"syscall"
	"time"
	"unsafe"
)

// From linux/seccomp.h and linux/prctl.h, for x86-64.
const (
	sysSeccomp    = 317
	noNewPrivs    = 38
	setModeFilter = 1
	newListener   = 8
	notify        = 0x7fc00000
	allow         = 0x7fff0000
	receiveNotice = 0xc0502100
	sendReply     = 0xc0182101
	letItContinue = 1
)

// slowDisk runs a command, and holds each of its fdatasync calls in the kernel for delay.
func slowDisk(delay time.Duration, command []string) {
	runtime.LockOSThread() // the filter is this thread's, and its child's
	filter := []syscall.SockFilter{
		{Code: syscall.BPF_LD | syscall.BPF_W | syscall.BPF_ABS},
		{Code: syscall.BPF_JMP | syscall.BPF_JEQ, K: syscall.SYS_FDATASYNC, Jf: 1},
		{Code: syscall.BPF_RET, K: notify},
		{Code: syscall.BPF_RET, K: allow},
	}
	program := syscall.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	syscall.Syscall6(syscall.SYS_PRCTL, noNewPrivs, 1, 0, 0, 0, 0)
	listener, _, errno := syscall.Syscall(sysSeccomp, setModeFilter, newListener, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		log.Fatal("seccomp: ", errno)
	}
	server := exec.Command(command[0], command[1:]...)
	server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(0, server.Start())
	fmt.Println(server.Process.Pid)
	for {
		var notice [10]uint64
		if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, listener, receiveNotice, uintptr(unsafe.Pointer(&notice))); errno != 0 {
			continue
		}
		time.AfterFunc(delay, func() {
			reply := [3]uint64{notice[0], 0, letItContinue << 32}
			for errno := syscall.EINTR; errno == syscall.EINTR; {
				_, _, errno = syscall.Syscall(syscall.SYS_IOCTL, listener, sendReply, uintptr(unsafe.Pointer(&reply)))
			}
		})
	}
}
