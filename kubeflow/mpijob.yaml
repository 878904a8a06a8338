# Distributed training under the MPI Operator. CHANGE marks what to make your own.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: trellis
spec:
  slotsPerWorker: 1 # CHANGE: a worker's processes, one for each of its GPUs
  mpiImplementation: OpenMPI
  sshAuthMountPath: /home/trellis/.ssh
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy:
    cleanPodPolicy: Running
    backoffLimit: 3 # each try resumes from the last checkpoint
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: OnFailure
      template:
        metadata: &metadata
          labels:
            sidecar.istio.io/inject: "false" # MPI's own ports do not pass through a mesh
        spec:
          imagePullSecrets: &secrets [] # CHANGE for a private registry: [{name: SECRET}]
          containers:
            - name: launcher
              image: &image REGISTRY/trellis:TAG # CHANGE
              securityContext: &confined
                runAsNonRoot: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
              command:
                - mpirun
                - --bind-to
                - none
                - --mca
                - plm_rsh_no_tree_spawn
                - "1"
                - --mca
                - plm_rsh_args # the operator makes a key for each job, and no list of known hosts
                - -p 2222 -o ConnectionAttempts=10 -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null
                - -x
                - LD_LIBRARY_PATH # ssh would drop the path to the GPU driver
                - --wdir
                - /opt/trellis
                - trellis
                - train
              args: # CHANGE: the options of `trellis train`; for GPUs add --device=cuda
                - --job-dir=/mnt/trellis/outputs/mpijob
                - --data_dir=/mnt/trellis/data
    Worker:
      replicas: 2 # CHANGE
      template:
        metadata: *metadata
        spec:
          imagePullSecrets: *secrets
          securityContext:
            fsGroup: 1000
          containers:
            - name: worker
              image: *image
              securityContext: *confined
              command: [/usr/sbin/sshd, -D, -e, -f, /dev/null]
              args:
                - -oPort=2222 # a lower one needs root
                - -oHostKey=/home/trellis/.ssh/id_rsa
                - -oAuthenticationMethods=publickey
                - -oStrictModes=no # the keys are a secret that root owns
                - -oPidFile=none
              readinessProbe:
                tcpSocket: {port: 2222}
              resources:
                limits: {cpu: "2", memory: 4Gi} # CHANGE; for a GPU add nvidia.com/gpu: 1
              volumeMounts:
                - {name: work, mountPath: /mnt/trellis}
                - {name: shared-memory, mountPath: /dev/shm}
          volumes:
            - name: work
              persistentVolumeClaim: {claimName: trellis} # CHANGE
            - name: shared-memory # a pod's own 64 MB is too little for NCCL
              emptyDir: {medium: Memory}
