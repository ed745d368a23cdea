//go:build integration && full

package peers

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var proportionalSize = regexp.MustCompile(`(?m)^Pss: +(\d+) kB`)

// treeBytes is the memory of a process and its descendants, with each shared page split among those that use it.
// A process that ends meanwhile counts as nothing.
func treeBytes(pid string) (total int) {
	rollup, _ := os.ReadFile("/proc/" + pid + "/smaps_rollup")
	if found := proportionalSize.FindSubmatch(rollup); found != nil {
		total = 1024 * must(strconv.Atoi(string(found[1])))
	}
	for _, thread := range must(filepath.Glob("/proc/" + pid + "/task/*/children")) {
		children, _ := os.ReadFile(thread)
		for child := range strings.FieldsSeq(string(children)) {
			total += treeBytes(child)
		}
	}
	return total
}

// peakBytes samples a tree until it has ended.
func peakBytes(pid int, ended <-chan struct{}) (peak int) {
	for {
		select {
		case <-ended:
			return peak
		case <-time.After(50 * time.Millisecond):
			peak = max(peak, treeBytes(fmt.Sprint(pid)))
		}
	}
}
