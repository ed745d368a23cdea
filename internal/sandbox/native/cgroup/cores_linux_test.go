package cgroup

import (
	"slices"
	"testing"
)

func TestSandboxesTakeTheLeastUsedCores(t *testing.T) {
	pool := &corePool{first: 9, users: map[int]int{}}
	allowed := []int{0, 1, 2, 3, 8, 9, 10, 11}
	take := func(count int, want ...int) []int {
		t.Helper()
		got := pool.take(allowed, count)
		if !slices.Equal(got, want) {
			t.Errorf("got the cores %v, want %v", got, want)
		}
		return got
	}
	take(3, 1, 2, 3)
	short := take(3, 8, 9, 10)
	take(1, 11)
	pool.release(short)
	take(4, 8, 9, 10, 0)
	take(100, 1, 2, 3, 8, 9, 10, 11, 0)
}
