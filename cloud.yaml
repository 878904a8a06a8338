# Where ./train_cloud.sh runs jobs. `./train_cloud.sh --help` lists all that can go here.
# bucket: my-bucket
# project: my-project    # by default gcloud's own
# region: us-central1    # the same
# gpu_count: 1
