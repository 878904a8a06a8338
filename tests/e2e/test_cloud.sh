#!/usr/bin/env bash
# ./train_cloud.sh with a stand-in for gcloud. tests/cloud has the real one.
source tests/support/e2e.sh

JOB=projects/1/locations/us-central1/customJobs/42

make_cloud() {
    mount_bucket
    cp "$PROJECT"/{train_cloud.sh,Dockerfile,.dockerignore} .
    printf '\xef\xbb\xbfBucket: b\r\n' >cloud.yaml
    mkdir bin
    cat >bin/gcloud <<END
#!/usr/bin/env bash
echo "\$*" >>calls
case "\$*" in
"config list"*) echo '{"core": {"project": "my-project"}, "ai": {"region": "us-central1"}}' ;;
"artifacts docker"*) [[ -e built.tgz ]] ;;
"builds submit"*) [[ ! -e broken ]] && cp "\$3" built.tgz ;;
ai*create*) [[ ! -e refusal ]] || { cat refusal >&2 && exit 1; }; cp "\${11}" sent.json && echo '{"name": "$JOB"}' ;;
ai*describe*) cat state.json ;;
esac
END
    chmod +x bin/gcloud
    PATH=$PWD/bin:$PATH
}

request() {
    ./train_cloud.sh --dry-run "$@" >request.json 2>said || fail "$(<said)"
    said=$(<said)
}
machines() { jq -r '[(.jobSpec // .trialJobSpec).workerPoolSpecs[] | [.replicaCount, .machineSpec[]] | join(" ")] | join(", ")' request.json; }
is_untouched() { [[ $(<training_log.md) == '# Training log' && -z $(ls -A outputs 2>/dev/null) ]]; }

# As a machine would that has only the image and the bucket.
run_sent_job() {
    local arguments
    mapfile -t arguments < <(jq -r '.workerPoolSpecs[0].containerSpec.args[]' sent.json)
    rm -rf image
    mkdir image
    cp -r scripts train_local_*.sh image
    TRELLIS_CACHE=$PWD/image/cache ok image/scripts/cluster_task.sh "${arguments[@]}"
}

test_the_source_of_init_from_goes_with_the_job() {
    make_cloud
    ok trellis train --model lstm_lm --hidden_size 8 --dataset tiny --max_steps 1 --job-dir old
    local options=(--init_from old/export/1/model.safetensors --dataset tiny --max_steps 1 --threads 1)
    ok trellis train "${options[@]}" --job-dir local
    ok ./train_cloud.sh trial "${options[@]}" --no-edit
    rm -r old
    run_sent_job
    same_weights local/export/1 gcs/b/trellis/trial-lstm_lm_*/export/1
}

test_a_job_is_built_sent_recorded_and_collected() {
    make_cloud
    request --mode single --dag_path cell.json
    check is_untouched
    empty "$(ls gcs/b)$(grep -v '^config list' calls)"
    touch scripts/secret.pem
    ok ./train_cloud.sh trial --mode single --dag_path cell.json --hypothesis 'same *here*'
    says "gcloud ai custom-jobs stream-logs $JOB"
    says "gcloud ai custom-jobs cancel $JOB"
    equal "$(sed -E 's/trial-enas_[0-9_]+//g' sent.json | jq -S .)" "$(sed -E 's/cloud-enas_[0-9_]+//g' request.json | jq -S .jobSpec)"
    tar -tf built.tgz >context
    has context scripts/cluster_task.sh
    lacks context data/
    lacks context secret
    has training_log.md "Device: Vertex AI: 1 master on n1-standard-4"
    has training_log.md "$JOB"
    ok trellis runs list
    says submitted

    run_sent_job
    ok trellis train --mode single --dag_path cell.json --job-dir local
    same_weights local/export/1 gcs/b/trellis/trial-enas_*/export/1
    echo '{"state": "JOB_STATE_RUNNING"}' >state.json
    ok ./train_cloud.sh --collect trial
    says "has not ended"
    echo '{"state": "JOB_STATE_SUCCEEDED"}' >state.json
    ok ./train_cloud.sh --collect trial
    ok ./train_cloud.sh --collect trial
    equal "$(grep -c 'Status: finished' training_log.md)" 1
    has training_log.md "Best: valid_ppl"

    sed -i 's/num_epochs: 2/num_epochs: 3/' config.yaml
    ok ./train_cloud.sh second
    check test "${said/Copying/}" = "$said"
    equal "$(grep -c '^builds submit' calls)" 1
    echo '{"state": "JOB_STATE_FAILED", "error": {"message": "out of quota"}}' >state.json
    ok ./train_cloud.sh --collect second
    has training_log.md "Status: failed: out of quota"
}

test_named_files_travel_with_their_labels_and_options() {
    make_cloud
    ok trellis convert 'my set' --model mnist_cnn --dataset demo --shards 2
    seq -f kind-%g 0 9 >'my set/labels.txt'
    ok ./train_cloud.sh --image i --model mlp --train_files 'my set/train-*' --eval_files 'my set'/valid-* --max_steps 1
    run_sent_job
    says "Classes: kind-"
    request --image i --model mlp --dataset gs://unmounted/t.csv --label_key "it's \$(HOME)"
    says "only the options were checked"
    # shellcheck disable=SC2016
    holds request.json '.jobSpec.workerPoolSpecs[0].containerSpec.args | index("--dataset=gs://unmounted/t.csv") and index("--label_key=it\u0027s $(HOME)")'
}

test_a_resubmitted_job_keeps_its_options_and_not_its_old_results() {
    make_cloud
    ok ./train_cloud.sh first --image i --job-dir gs://b/j --mode single --dag_path cell.json --seed 7
    run_sent_job
    ok ./train_cloud.sh again --image i --job-dir gs://b/j --num_epochs 3
    echo '{"state": "JOB_STATE_FAILED"}' >state.json
    ok ./train_cloud.sh --collect again
    lacks training_log.md Best
    exits 2 trellis train --job-dir outputs/again-*
    says "only the record of a cloud job"
    run_sent_job
    says "with its own options but for num_epochs 2 -> 3"$'\n'
}

test_no_key_goes_with_the_data() {
    make_cloud
    echo PRIVATE-MARKER | tee data/tiny/{.env,server.pem,id_rsa} >data/tiny/service-account.json
    ok ./train_cloud.sh --image i
    check grep -rq w1 gcs/b/trellis/inputs
    exits 1 grep -r PRIVATE-MARKER gcs
}

test_awkward_paths_mean_the_same_in_the_job() {
    make_cloud
    cp -r data/tiny 'set [v2]'
    ln -s 'set [v2]' linked
    ok trellis train --mode single --dag_path cell.json --job-dir start
    ok ./train_cloud.sh --image i --load_path start/export/1/model.safetensors --dataset data/tiny/. \
        --train_files 'set [v2]/train.txt' --eval_files linked/valid.txt
    has sent.json /linked/valid.txt
    run_sent_job
    cp -r data/tiny a,b
    exits 2 ./train_cloud.sh --image i --train_files a,b/train.txt
    says comma
}

test_legacy_machines_are_translated() {
    make_cloud
    request --scale-tier basic-gpu
    says "the K80 is retired"
    equal "$(machines)" "1 n1-standard-8 NVIDIA_TESLA_T4 1"
    holds request.json '.jobSpec.workerPoolSpecs[0].containerSpec | (.args | index("--device=cuda")) and (.imageUri | test("trellis-cuda:"))'
    request --scale_tier STANDARD_1 --train_batch_size 5
    equal "$(machines)" "1 n1-highcpu-8, 4 n1-highcpu-8, 3 n1-standard-4"
    request --machine-type g2-standard-8 --workers 1 --ps 1 --spot
    equal "$(machines)" "1 g2-standard-8 NVIDIA_L4 1, 1 g2-standard-8 NVIDIA_L4 1, 1 n1-standard-4"
    printf '%s\n' 'trainingInput:' '  scaleTier: CUSTOM' '  masterType: complex_model_l_gpu' '  workerType: n1-standard-16' '  workerCount: "1"' \
        '  workerConfig: {acceleratorConfig: {count: 2, type: nvidia-tesla-v100}}' '  region: europe-west4' '  runtimeVersion: "1.14"' >old.yaml
    request --machines old.yaml --train_batch_size 8
    equal "$(machines)" "1 n1-standard-32 NVIDIA_TESLA_T4 4, 1 n1-standard-16 NVIDIA_TESLA_T4 2"
    says locations/europe-west4
}

test_the_gpus_follow_the_machine_and_the_machine_the_gpus() {
    make_cloud
    while IFS='|' read -r flags expected; do
        read -ra flags <<<"$flags"
        request --image i --train_batch_size 16 "${flags[@]}"
        equal "$(machines)" "1 $expected"
    done <<END
--machine-type a3-highgpu-8g|a3-highgpu-8g NVIDIA_H100_80GB 8
--machine-type a3-megagpu-8g|a3-megagpu-8g NVIDIA_H100_MEGA_80GB 8
--machine-type a3-ultragpu-8g --gpu-count 8|a3-ultragpu-8g NVIDIA_H200_141GB 8
--machine-type a2-ultragpu-2g|a2-ultragpu-2g NVIDIA_A100_80GB 2
--machine-type a2-megagpu-16g|a2-megagpu-16g NVIDIA_TESLA_A100 16
--machine-type g2-standard-48 --scale-tier BASIC_GPU|g2-standard-48 NVIDIA_L4 4
--machine-type n1-highmem-8 --scale-tier BASIC_GPU|n1-highmem-8 NVIDIA_TESLA_T4 1
--gpu-type nvidia-l4|g2-standard-4 NVIDIA_L4 1
--gpu-type NVIDIA_L4 --gpu-count 2|g2-standard-24 NVIDIA_L4 2
--gpu-type NVIDIA_TESLA_V100 --gpu-count 8 --machine-type n1-standard-32|n1-standard-32 NVIDIA_TESLA_V100 8
--machine-type a9-new-1g --gpu-type NVIDIA_NEW --gpu-count 1|a9-new-1g NVIDIA_NEW 1
END
    refuses 2 "g2-standard-8 always has 1 NVIDIA_L4" --machine-type g2-standard-8 --gpu-count 2
    refuses 2 "always has 1 NVIDIA_L4" --machine-type g2-standard-8 --gpu-count 0
    refuses 2 "always has 1 NVIDIA_A100_80GB" --machine-type a2-ultragpu-1g --gpu-type NVIDIA_TESLA_T4
    refuses 2 "such as g2-standard-4" --machine-type n1-standard-8 --gpu-type NVIDIA_L4
    refuses 2 "no machine type has that many" --gpu-type NVIDIA_L4 --gpu-count 3
    refuses 2 "a machine takes 1, 2 or 4" --gpu-count 3
    refuses 2 "takes no GPUs" --machine-type e2-standard-4 --gpu-count 1
    refuses 2 'GPU type "T4"' --gpu-type t4
    refuses 2 "give --gpu-type and --gpu-count" --machine-type a9-new-1g
}

test_the_timeout_and_the_disk_come_from_flags_or_a_file() {
    make_cloud
    request --job-timeout 1.5h --boot-disk-size 500 --boot-disk-type pd-standard --workers 1
    holds request.json '.jobSpec | .scheduling.timeout == "5400s" and all(.workerPoolSpecs[]; .diskSpec == {bootDiskType: "pd-standard", bootDiskSizeGb: 500})'
    echo '{scheduling: {timeout: 900s}, serviceAccount: a@b, workerPoolSpecs: [{machineSpec: {machineType: g2-standard-8}, diskSpec: {bootDiskSizeGb: 200}}]}' >new.yaml
    echo 'trainingInput: {scheduling: {maxRunningTime: 900s}, serviceAccount: a@b, masterConfig: {diskConfig: {bootDiskSizeGb: 200}}}' >old.yaml
    for file in new.yaml old.yaml; do
        request --machines $file
        holds request.json '.jobSpec | .scheduling.timeout == "900s" and .serviceAccount == "a@b" and .workerPoolSpecs[0].diskSpec == {bootDiskSizeGb: 200}'
    done
    request --machines new.yaml --job-timeout 14d --boot-disk-size 300 --machine-type a2-highgpu-1g
    holds request.json '.jobSpec | .scheduling.timeout == "1209600s" and .workerPoolSpecs[0].diskSpec.bootDiskSizeGb == 300'
    refuses 2 "job_timeout: expected a time" --job-timeout soon
    echo 'trainingInput: {encryptionConfig: {kmsKeyName: k}}' >old.yaml
    refuses 2 "old.yaml:1: kmsKeyName: Trellis cannot ask for this" --machines old.yaml
}

test_zero_and_empty_machine_fields_are_not_given() {
    make_cloud
    request --image i --job-dir gs://b/j
    jq .jobSpec request.json >plain.json
    echo 'trainingInput: {scaleTier: 0, masterType: "", workerCount: 0, region: "", scheduling: {maxRunningTime: 0s}, workerConfig: null,
        masterConfig: {acceleratorConfig: {type: ACCELERATOR_TYPE_UNSPECIFIED}, diskConfig: {bootDiskSizeGb: 0, bootDiskType: ""}}}' >old.yaml
    echo '{network: "", workerPoolSpecs: [{replicaCount: 0, machineSpec: {machineType: n1-standard-4, acceleratorType: NVIDIA_L4, acceleratorCount: 0}}]}' >new.yaml
    for file in old.yaml new.yaml; do
        request --image i --job-dir gs://b/j --machines $file
        equal "$(jq .jobSpec request.json)" "$(<plain.json)"
    done
}

test_a_trial_that_cannot_report_fails_before_it_trains() {
    mkdir -p reports/output.metrics
    # The second is in a folder that exists, and that not even root can write in.
    for pair in 2:reports/output.metrics 1:/proc/self/output.metrics; do
        CLOUD_ML_TRIAL_ID=1 CLOUD_ML_HP_METRIC_FILE=${pair#*:} exits "${pair%%:*}" trellis train --job-dir j
        says "could not report to its tuner"
        check test ! -e j/1/metrics.jsonl
    done
}

test_no_key_goes_into_the_image() {
    make_cloud
    printf '{"private_key": "-----BEGIN %s KEY-----"}\n' PRIVATE >scripts/my-project-1a2b.json
    refuses 1 "a private key would go into the image; move it out of the source folders: scripts/my-project-1a2b.json"
    check test ! -e built.tgz
    mv scripts/my-project-1a2b.json scripts/.netrc
    ok ./train_cloud.sh
    tar -tf built.tgz >context
    has context .dockerignore
    lacks context netrc
}

test_results_are_matched_to_a_job_by_the_services_clock() {
    make_cloud
    ok ./train_cloud.sh early --image i --job-dir gs://b/j --mode single --dag_path cell.json
    ok ./train_cloud.sh late --image i --job-dir gs://b/j --mode single --dag_path cell.json
    run_sent_job
    echo '{"state": "JOB_STATE_CANCELLED", "createTime": "2020-01-01T00:00:00.5Z", "endTime": "2020-01-01T01:00:00Z"}' >state.json
    ok ./train_cloud.sh --collect early
    says "a later run has gone on"
    lacks training_log.md Best
    # As if this machine's clock had been an hour ahead.
    record=$(jq '.submitted += 3600' outputs/late-*/cloud.json)
    tee outputs/late-*/cloud.json <<<"$record"
    jq -n '{state: "JOB_STATE_SUCCEEDED", createTime: (now - 600 | todate), endTime: (now | todate)}' >state.json
    ok ./train_cloud.sh --collect late
    has training_log.md "Best: valid_ppl"
}

test_a_tuning_file_is_translated_and_its_best_trial_collected() {
    make_cloud
    printf '%s\n' 'trainingInput:' '  scaleTier: BASIC' '  hyperparameters:' '    maxTrials: 6' '    maxParallelTrials: 2' '    params:' \
        '    - {parameterName: learning-rate, type: DOUBLE, minValue: 0.001, maxValue: 0.1, scaleType: UNIT_REVERSE_SCALE}' \
        '    - {parameterName: optimizer, type: CATEGORICAL, categoricalValues: [sgd, adam]}' >t.yaml
    request --hptuning t.yaml
    holds request.json '.maxTrialCount == 6 and .parallelTrialCount == 2 and .studySpec.metrics == [{metricId: "training/hptuning/metric", goal: "MINIMIZE"}]'
    holds request.json '.studySpec.parameters[0] == {parameterId: "learning-rate", doubleValueSpec: {minValue: 0.001, maxValue: 0.1}, scaleType: "UNIT_REVERSE_LOG_SCALE"}'
    ok ./train_cloud.sh --hptuning t.yaml
    jq '{studySpec, state: "JOB_STATE_SUCCEEDED", trials: ([{id: "3"}] + [[1, 9], [2, 7] |
        {id: "\(.[0])", parameters: [{parameterId: "optimizer", value: "sgd"}], finalMeasurement: {metrics: [{value: .[1]}]}}])}' request.json >state.json
    ok ./train_cloud.sh --collect last
    has training_log.md "7, in trial 2: optimizer sgd"
    # The service leaves out a value of zero.
    ok ./train_cloud.sh again --hptuning t.yaml
    state=$(jq '.trials += [{id: "4", parameters: [{parameterId: "optimizer", value: "adam"}], finalMeasurement: {metrics: [{}]}}]' state.json)
    echo "$state" >state.json
    ok ./train_cloud.sh --collect again
    has training_log.md "0, in trial 4: optimizer adam"
    sed -i 's/optimizer/optimiser/' t.yaml
    exits 2 ./train_cloud.sh --hptuning t.yaml
    says "t.yaml:8: optimiser: unknown option"
}

test_a_record_of_format_1_is_collected() {
    make_cloud
    mkdir outputs
    cp -r "$PROJECT/tests/fixtures/format1/submitted" outputs
    echo '{"state": "JOB_STATE_CANCELLED"}' >state.json
    ok ./train_cloud.sh --collect outputs/submitted
    has calls "custom-jobs describe $JOB --project my-project --region us-central1"
    has training_log.md "Status: stopped"
}

refuses() {
    exits "$1" ./train_cloud.sh "${@:3}"
    says "$2"
    check test "${said/Submitted/}" = "$said"
    check is_untouched
}

test_what_is_not_submitted_is_a_clear_failure() {
    make_cloud
    refuses 2 "did you mean --learning_rate" --learnin_rate 1
    refuses 2 "would be lost" --job-dir here
    refuses 2 "add --gpu-count 1" --device cuda
    refuses 2 TPU --scale-tier BASIC_TPU
    refuses 2 "at least one worker" --ps 1
    refuses 2 "cannot be shared among 9" --workers 8
    refuses 2 'machine type "huge"' --machine-type huge
    refuses 2 "cannot be shared among 9" --workers 8 --dataset gs://b/text
    refuses 2 txet --dataloader txet --dataset gs://b/text
    refuses 2 "lower case" --job-dir gs://My-Bucket/x
    echo 'studySpec: {parameters: [{parameterId: dag_path, categoricalValueSpec: {values: [cell.json]}}]}' >t.yaml
    refuses 2 "a trial cannot read cell.json" --hptuning t.yaml
    refuses 2 "region: expected" --region 'us central'
    touch broken
    refuses 1 "could not be built"
    echo 'ERROR: (gcloud.ai.custom-jobs.create) RESOURCE_EXHAUSTED: no T4 left' >refusal
    refuses 1 "not submitted: gcloud: (gcloud.ai.custom-jobs.create) RESOURCE_EXHAUSTED: no T4 left" --image i
    echo 'buckett: b' >cloud.yaml
    refuses 2 "cloud.yaml:1: buckett: unknown option; did you mean bucket"
    : >cloud.yaml
    refuses 2 "bucket: it is not set"
    exits 2 env PATH=/nowhere "$TRELLIS" cloud --bucket b
    says "there is no gcloud"
    ok env PATH=/nowhere "$TRELLIS" cloud --dry-run --bucket b --project pp --region us-east1 --image i
}

test_long_values_are_not_cut_short() {
    make_cloud
    machine=n1-$(printf 'x%.0s' {1..100})
    request --mode single --dag_path cell.json --machine-type "$machine"
    equal "$(machines)" "1 $machine"
    exits 2 ./train_cloud.sh --dry-run --job_timeout "$(printf '0%.0s' {1..79})1 or 2h"
    says "1 or 2h"
}

run_tests
