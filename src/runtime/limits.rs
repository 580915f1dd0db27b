//! How much more memory the machine and the process's control groups allow.

use std::fs::read_to_string;
use std::path::Path;

/// Bytes that can still be had.
#[derive(Clone, Copy)]
struct Room {
    memory: u64,
    swap: u64,
    both: u64,
}

/// `None` if the system does not say.
pub(super) fn available_memory() -> Option<u64> {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let memory = Some(system.available_memory()).filter(|&bytes| bytes > 0)?;
    Some(within_control_groups(Path::new("/"), memory, system.free_swap()))
}

/// What is left of the machine's free `memory` and `swap` under the limits of the process's groups and their parents.
///
/// Containers, Slurm and systemd set these. A file that is missing or unreadable sets no limit.
fn within_control_groups(root: &Path, memory: u64, swap: u64) -> u64 {
    let mut room = Room { memory, swap, both: u64::MAX };
    for line in read_to_string(root.join("proc/self/cgroup")).unwrap_or_default().lines() {
        let mut fields = line.splitn(3, ':').skip(1);
        let (Some(controllers), Some(group)) = (fields.next(), fields.next()) else { continue };
        let is_version_1 = !controllers.is_empty();
        if is_version_1 && !controllers.split(',').any(|name| name == "memory") {
            continue;
        }
        let mount = root.join("sys/fs/cgroup").join(controllers);
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            room.restrict(&mount.join(group), is_version_1);
        }
    }
    room.both.min(room.memory.saturating_add(room.swap))
}

impl Room {
    fn restrict(&mut self, group: &Path, is_version_1: bool) {
        let text = |name: &str| read_to_string(group.join(name)).unwrap_or_default();
        let number = |name: &str| text(name).trim().parse::<u64>().ok();
        let statistics = text("memory.stat");
        let statistic = |name: &str| {
            let value = statistics.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
            value.and_then(|value| value.parse().ok()).unwrap_or(0)
        };
        let left =
            |limit: &str, used: u64| number(limit).map_or(u64::MAX, |limit| limit.saturating_sub(used));
        // Cached files give way, so only anonymous memory counts as used.
        if is_version_1 {
            let used = statistic("total_rss");
            self.memory = self.memory.min(left("memory.limit_in_bytes", used));
            self.both = self.both.min(left("memory.memsw.limit_in_bytes", used + statistic("total_swap")));
        } else {
            self.memory = self.memory.min(left("memory.max", statistic("anon")));
            self.swap = self.swap.min(left("memory.swap.max", number("memory.swap.current").unwrap_or(0)));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// On a machine with 1000 bytes free, and 500 of swap.
    fn available(groups: &str, files: &[(&str, &str)]) -> u64 {
        let root = tempfile::tempdir().unwrap();
        let files = files.iter().map(|&(name, text)| (format!("sys/fs/cgroup/{name}"), text));
        for (name, text) in files.chain([("proc/self/cgroup".into(), groups)]) {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        within_control_groups(root.path(), 1000, 500)
    }

    #[test]
    fn in_doubt_there_is_no_limit() {
        assert_eq!(available("", &[]), 1500);
        assert_eq!(available("0::/job\n", &[("job/memory.max", "max\n"), ("memory.max", "?")]), 1500);
    }

    #[test]
    fn a_parent_limits_its_groups_and_cached_files_do_not_count() {
        let files = [
            ("slurm/job/step/memory.max", "max\n"),
            ("slurm/job/memory.max", "300\n"),
            ("slurm/job/memory.stat", "anon_thp 7\nanon 100\nfile 190\n"),
            ("slurm/memory.swap.max", "0\n"),
            ("slurm/other/memory.max", "1\n"),
        ];
        assert_eq!(available("0::/slurm/job/step\n", &files), 200);
    }

    #[test]
    fn swap_counts_as_far_as_the_container_may_use_it() {
        let files = [("memory.max", "300\n"), ("memory.swap.max", "50\n"), ("memory.swap.current", "20\n")];
        assert_eq!(available("0::/\n", &files[..1]), 800);
        assert_eq!(available("0::/\n", &files), 330);
    }

    #[test]
    fn version_1_limits_memory_and_swap_together() {
        let files = [
            ("memory/memory.limit_in_bytes", "300\n"),
            ("memory/memory.stat", "rss 1\ntotal_rss 100\ntotal_swap 10\n"),
            ("memory/memory.memsw.limit_in_bytes", "400\n"),
        ];
        // A container sees its own group at the top, under the host's name for it.
        let groups = "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n";
        assert_eq!(available(groups, &files[..2]), 700);
        assert_eq!(available(groups, &files), 290);
    }
}
