#!/usr/bin/env bash
# Jobs across machines. Each machine is a network namespace with a host name of its own, and the only
# network is a bridge between them.
source tests/support/e2e.sh

endless=(--num_epochs 1000000 --save_steps 20)

# machine NUMBER COMMAND...
machine() { exec nsenter --target "${keepers[$1]}" --net --uts --mount --wd="$PWD" "${@:2}"; }
on() { (machine "$@"); }

is_apart() { [[ $(<"/proc/$1/comm") == sleep ]]; }

# Machine 0 is the switch. What a test starts in a namespace goes when the test does.
make_machines() {
    needs_mpi
    if ((EUID != 0)) || ! unshare --net --uts --mount true; then skip "it needs root, to make namespaces"; fi
    keepers=()
    trap 'kill "${keepers[@]}"' EXIT
    for ((i = 0; i <= $1; i++)); do
        unshare --net --uts --mount sleep 600 &
        keepers+=($!)
        eventually is_apart $!
        on $i sh -c "hostname node$i && ip link set lo up && mount -t tmpfs none /run && mount -t tmpfs none /dev/shm"
        if ((i == 0)); then
            on 0 sh -c 'ip link add switch type bridge && ip link set switch up'
            continue
        fi
        on 0 sh -c "ip link add port$i type veth peer name eth0 netns $! && ip link set port$i master switch up"
        on $i sh -c "ip address add 10.9.0.$i/24 dev eth0 && ip link set eth0 up"
    done
    for ((i = 1; i <= $1; i++)); do echo "10.9.0.$i node$i"; done >"$scratch/hosts"
    echo "127.0.0.1 localhost" >>"$scratch/hosts"
    for ((i = 1; i <= $1; i++)); do on $i mount --bind "$scratch/hosts" /etc/hosts; done
}

# start_task MACHINE TYPE INDEX OPTION...: with $cluster, in $variable.
start_task() {
    machine "$1" env "${variable:-TF_CONFIG}={\"cluster\": $cluster, \"task\": {\"type\": \"$2\", \"index\": $3}}" \
        scripts/cluster_task.sh "${@:4}" >"task$1.log" 2>&1 &
    tasks[$1]=$!
}

# ends MACHINE STATUS
ends() {
    local status=0
    eventually is_gone "${tasks[$1]}"
    wait "${tasks[$1]}" 2>/dev/null || status=$?
    ((status == $2)) || fail "task $1 ended with $status, not $2: $(tail -n 20 task?.log)"
}

test_three_machines_train_from_tf_config_alone() {
    make_machines 3
    cluster='{"chief": ["10.9.0.1:2222"], "worker": ["node2:2222", "10.9.0.3:2223"]}'
    start_task 3 worker 1
    start_task 1 chief 0
    sleep 1
    start_task 2 worker 0
    for i in 1 2 3; do ends $i 0; done
    holds outputs/cluster-*/summary.json '.status == "finished" and .distributed.workers == 2'
    equal "$(grep -c 'Status: finished' training_log.md)" 1
    eventually has_no_processes
    ok ./train_local_dist.sh --workers 2 --gpus none --job-dir here --wait
    close_weights outputs/cluster-*/export/1 here/export/1 1e-4
}

start_endless() {
    start_task 1 workerpool0 0 --job-dir j "${endless[@]}"
    start_task 2 workerpool1 0 --job-dir j "${endless[@]}"
    start_task 3 workerpool2 0 --job-dir j "${endless[@]}"
    eventually test -s runlogs/master.pid -a -s runlogs/ps0.pid
    eventually has_checkpoint j
}

test_a_cluster_stops_on_a_signal_fails_with_a_machine_and_resumes() {
    make_machines 3
    variable=CLUSTER_SPEC cluster='{"workerpool0": ["node1:2222"], "workerpool1": ["node2:2222"], "workerpool2": ["node3:2222"]}'
    start_endless
    equal "$(readlink "/proc/$(<runlogs/ps0.pid)/ns/net")" "$(readlink "/proc/${keepers[3]}/ns/net")"
    kill "${tasks[2]}"
    for i in 1 2 3; do ends $i 143; done
    holds j/summary.json '.status == "stopped" and .distributed.ps == 1 and .checkpoint_step == .step'
    eventually has_no_processes

    start_endless
    on 0 ip link set port2 down
    cut=$SECONDS
    for i in 1 2 3; do ends $i 1; done
    eventually has_no_processes
    note "$((SECONDS - cut)) s from cutting a machine off to the job's end"
    holds j/summary.json '.status == "failed" and .resumed_from_step > 0'
}

test_a_missing_task_is_named() {
    make_machines 2
    export TRELLIS_CLUSTER_TIMEOUT=3
    cluster='{"master": ["node1:2222"], "worker": ["node2:2222"], "ps": ["node2:2223"]}'
    start_task 1 master 0
    start_task 2 worker 0
    ends 1 1
    ends 2 1
    has task1.log "ps0 did not come within 3 s (ps0 is node2:2223)"
    TRELLIS_CLUSTER_TIMEOUT=1 start_task 2 worker 0
    ends 2 1
    has task2.log "master (node1) did not come"
    eventually has_no_processes
}

start_slurm() {
    local state=$scratch/slurm
    mkdir -p "$state/spool"
    chmod 755 "$scratch"
    export SLURM_CONF=$state/slurm.conf
    printf '%s\n' ClusterName=test SlurmctldHost=node1 "AuthInfo=socket=$state/socket" "StateSaveLocation=$state" \
        "SlurmdSpoolDir=$state/spool" ProctrackType=proctrack/linuxproc SelectType=select/cons_tres MailProg=/bin/true \
        SlurmdParameters=config_overrides SchedulerParameters=batch_sched_delay=0 'NodeName=node1 CPUs=3' 'PartitionName=all Nodes=node1 Default=YES' >"$SLURM_CONF"
    mungekey --create --keyfile "$state/key"
    machine 1 munged --foreground --force --socket "$state/socket" --key-file "$state/key" --pid-file "$state/munged.pid" \
        --seed-file "$state/seed" 2>"$state/munged.log" &
    keepers+=($!)
    eventually test -S "$state/socket"
    for daemon in slurmctld slurmd; do
        machine 1 $daemon -D >"$state/$daemon.log" 2>&1 &
        keepers+=($!)
    done
    eventually is_idle
}

is_idle() { [[ $(on 1 sinfo -h -o %t) == idle ]]; }

test_a_slurm_job_runs_and_stops_in_good_order() {
    make_machines 1
    PATH=$PATH:/usr/sbin
    start_slurm
    ok on 1 sbatch --ntasks 3 scripts/slurm.sbatch --ps 1
    eventually grep -q -e Exported -e error runlogs/slurm-1.log
    eventually is_idle
    holds outputs/slurm-1/summary.json '.status == "finished" and .distributed.workers == 1 and .distributed.ps == 1'
    ok on 1 sbatch --ntasks 2 scripts/slurm.sbatch "${endless[@]}"
    eventually has_checkpoint outputs/slurm-2
    ok on 1 scancel 2
    eventually is_idle
    holds outputs/slurm-2/summary.json '.status == "stopped" and .checkpoint_step == .step'
    eventually has_no_processes
}

run_tests
