import type { ArtifactUpdate, Part, Task } from 'tidemark/client';

export function listen(agentUrl: string, taskId: string, output: HTMLElement) {
  const query = 'A2A-Version=1.0&A2A-Extensions=urn:tidemark:ext:resume:v1&lastEventId=0';
  const source = new EventSource(`${agentUrl}/tasks/${taskId}:subscribe?${query}`);
  const textOf = (parts: Part[] = []) => parts.map((part) => part.text).join('');
  source.onmessage = ({ data }: MessageEvent<string>) => {
    const { task, artifactUpdate: chunk } = JSON.parse(data) as {
      task?: Task;
      artifactUpdate?: ArtifactUpdate;
    };
    if (task) output.textContent = textOf(task.artifacts?.[0]?.parts);
    if (chunk?.append) output.append(textOf(chunk.artifact.parts));
    else if (chunk) output.textContent = textOf(chunk.artifact.parts);
  };
  return source;
}
